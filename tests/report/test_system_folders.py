import pytest

from interferencedoctor.report.identity import Identity


@pytest.mark.parametrize(
    "path",
    [
        "/System/Library/Frameworks/Accelerate.framework/Accelerate",
        "/opt/homebrew/opt/libomp/lib/libomp.dylib",
        r"C:\Windows\System32\msvcp140.dll",
    ],
)
def test_the_folders_of_a_systems_libraries_are_shown(path):
    assert Identity().without_folders(path) == path


@pytest.mark.parametrize(
    "path",
    [
        "/System/Volumes/Data/clients/acme/app.py",
        "/opt/homebrew/var/www/acme/app.py",
        r"C:\Windows\System32\config\systemprofile\acme\app.py",
    ],
)
def test_the_users_folders_beneath_a_systems_are_hidden(path):
    assert Identity().without_folders(path) == ".../app.py"
