"""Other users go on working while a view is built."""

import os

from interferencedoctor.platforms.linux.files.overlays import Layout, Twin


def test_a_folder_that_is_removed_meanwhile_does_not_fail_the_view(tmp_path, monkeypatch):
    real, upper = tmp_path / "real", tmp_path / "upper"
    going, staying = real / "going", real / "staying"
    for folder in (going, staying):
        folder.mkdir(0o750, parents=True)
    make_folders = os.makedirs

    def remove_first(path, **options):
        if going.exists():
            going.rmdir()
        make_folders(path, **options)

    monkeypatch.setattr(os, "makedirs", remove_first)
    twin = Twin(Layout(str(tmp_path), 0, [], [str(going), str(staying)]), is_privileged=False)
    twin._make_upper(str(real), str(upper))
    assert (upper / "staying").stat().st_mode & 0o777 == 0o750
