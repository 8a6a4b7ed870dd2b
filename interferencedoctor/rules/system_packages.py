"""The system's packages of the shared libraries that wheels most often leave to it."""

from ..words import listed

# By library: its package on Debian and Ubuntu, and on Fedora and RHEL.
_PACKAGES = {
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libOpenGL.so.0": ("libopengl0", "libglvnd-opengl"),
    "libGLU.so.1": ("libglu1-mesa", "mesa-libGLU"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libgthread-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libgobject-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libSM.so.6": ("libsm6", "libSM"),
    "libICE.so.6": ("libice6", "libICE"),
    "libX11.so.6": ("libx11-6", "libX11"),
    "libXext.so.6": ("libxext6", "libXext"),
    "libXrender.so.1": ("libxrender1", "libXrender"),
    "libxcb.so.1": ("libxcb1", "libxcb"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-xinerama.so.0": ("libxcb-xinerama0", "libxcb"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libgomp.so.1": ("libgomp1", "libgomp"),
    "libgfortran.so.5": ("libgfortran5", "libgfortran"),
    "libatomic.so.1": ("libatomic1", "libatomic"),
    "libnuma.so.1": ("libnuma1", "numactl-libs"),
    "libexpat.so.1": ("libexpat1", "expat"),
    "libsndfile.so.1": ("libsndfile1", "libsndfile"),
    "libpq.so.5": ("libpq5", "libpq"),
    "libodbc.so.2": ("libodbc2", "unixODBC"),
}


def _of_linux(libraries: list[str]) -> str:
    """Say how to get the libraries from the system. The doctor installs nothing there."""
    known = [_PACKAGES[name] for name in libraries if name in _PACKAGES]
    unknown = [name for name in libraries if name not in _PACKAGES]
    sentences = []
    if known:
        debian, fedora = (" ".join(dict.fromkeys(names)) for names in zip(*known))
        sentences.append(
            f"The system has it as a package: `apt install {debian}` on Debian and Ubuntu, "
            f"`dnf install {fedora}` on Fedora and RHEL."
        )
    if unknown:
        sentences.append(
            f"Install the package that has {listed(unknown)}. "
            "`apt-file search NAME` or `dnf provides NAME` finds one of the system's."
        )
    return " ".join(sentences)


def advice(names: list[str]) -> str:
    first = names[0].lower()
    if first.startswith(("msvcp", "vcruntime", "vcomp", "concrt")):
        return "It is part of Microsoft's Visual C++ Redistributable. Install the latest one."
    if first == "libomp.dylib":
        return "Homebrew has it: `brew install libomp`."
    if first.endswith((".dll", ".pyd", ".dylib")):
        return f"Install the package that has {listed(names)}, or install the failing one again."
    return _of_linux(names)
