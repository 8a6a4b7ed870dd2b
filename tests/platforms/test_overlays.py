"""A view is built while other programs come and go."""

import os
import socket

from interferencedoctor.platforms.linux.files.overlays import Layout, Twin
from interferencedoctor.platforms.linux.files.survey import live_sockets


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


def test_a_socket_that_a_server_left_behind_is_not_kept_real(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
        server.listen()
        assert str(tmp_path / "socket") in live_sockets(["socket"])
    assert str(tmp_path / "socket") not in live_sockets(["socket"])
