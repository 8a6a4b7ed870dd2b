"""The messages of Qt, compared with the strings of libQt5Core and libQt5Gui."""

from .message import Message

_HEADLESS = "Use opencv-python-headless in place of opencv-python, which brings a Qt of its own."
_UNSET = "Unset QT_QPA_PLATFORM_PLUGIN_PATH and QT_PLUGIN_PATH."
_ONE_QT = "Install every package that uses Qt from one source, and at one version of Qt."
_DEBUG = "`QT_DEBUG_PLUGINS=1 PROGRAM` prints why each plugin was refused."
_NO_SCREEN = "With no screen, `export QT_QPA_PLATFORM=offscreen`."
_PLUGIN_CURES = (
    "Install the system libraries that the plugin needs; `ldd` on its file lists them.",
    _NO_SCREEN,
    _UNSET,
)

MESSAGES = (
    Message(
        name="qt-plugin",
        mechanism="environment",
        cue="the Qt platform plugin",
        pattern=r"Could not (?:load|find) the Qt platform plugin '{name}' in "
        r"'[^']{0,400}cv2[/\\]+qt[/\\]+plugins",
        meaning="Qt looked for its platform plugin {name} in OpenCV's folder. Importing cv2 "
        "points Qt there, and those plugins fit only OpenCV's own Qt, and only with a display.",
        cures=(_HEADLESS, "Remove QT_QPA_PLATFORM_PLUGIN_PATH from os.environ after `import cv2`."),
    ),
    Message(
        name="qt-plugin",
        mechanism="shared-library",
        cue="Could not load the Qt platform plugin",
        pattern=r"Could not load the Qt platform plugin(?: '{name}')?",
        meaning="Qt found its platform plugin and could not start it. The plugin lacks a system "
        "library, belongs to another Qt, or has no display to connect to.",
        cures=_PLUGIN_CURES,
        proof=_DEBUG,
    ),
    Message(
        name="qt-plugin",
        mechanism="environment",
        cue="Could not find the Qt platform plugin",
        pattern=r"Could not find the Qt platform plugin '{name}'",
        meaning="Qt has no platform plugin {name} in the folders that it searched.",
        cures=("Unset QT_QPA_PLATFORM, or set it to a plugin that Qt lists.", _UNSET, _ONE_QT),
        proof=_DEBUG,
    ),
    Message(
        name="qt-plugin",
        mechanism="shared-library",
        cue="no Qt platform plugin could be",
        pattern=r"no Qt platform plugin could be initialized",
        meaning="Qt could not start any platform plugin. The line before this one names the "
        "plugin and its folder.",
        cures=_PLUGIN_CURES,
        proof=_DEBUG,
        is_secondary=True,
    ),
    Message(
        name="qt-version",
        mechanism="package-version",
        cue="incompatible Qt library",
        pattern=r"Cannot mix incompatible Qt library \((?:version )?{built}\) "
        r"with this library \((?:version )?{found}\)",
        meaning="Parts of Qt {built} and of Qt {found} are loaded in one process.",
        cures=(_ONE_QT, "Drop any other Qt's folder from LD_LIBRARY_PATH.", _UNSET),
    ),
    Message(
        name="qt-version",
        mechanism="package-version",
        cue="uses incompatible Qt library",
        pattern=r"uses incompatible Qt library\.? \({built}\)",
        meaning="Qt refused a plugin that was built for Qt {built}.",
        cures=(_UNSET, _ONE_QT),
    ),
    Message(
        name="qt-two-copies",
        mechanism="shared-library",
        cue="QObject::moveToThread",
        pattern=r"QObject::moveToThread: Current thread \(\w{1,20}\) is not the object's thread",
        meaning="Qt disagrees with itself about which thread is running. If your code moves no "
        "objects between threads, two copies of Qt are loaded.",
        cures=(_ONE_QT, "If OpenCV is one of them, use opencv-python-headless."),
        is_secondary=True,
    ),
)
