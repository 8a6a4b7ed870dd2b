"""The changes that a trial can make. Each kind has a file, and is listed in `Intervention`."""

from .alias import AliasLibrary
from .argument import DropArgument
from .base import Setup
from .block_import import BlockImport
from .call_first import CallFirst
from .change_number import ChangeNumber
from .clear_variable import ClearVariable
from .deep_bind import DeepBind
from .edit_list import EditList
from .import_first import ImportFirst
from .load_dll import LoadDll
from .load_order import LoadOrder
from .package import ChangePackage
from .postpone_import import PostponeImport
from .repeat_after_fork import RepeatAfterFork
from .restore_state import RestoreState
from .run_after import RunAfter
from .run_first import RunFirst
from .set_argument import SetArgument
from .set_option import SetOption
from .shell_command import ShellCommand
from .spawn import SpawnChildren
from .variable import SetVariable
from .without_culprit import WithoutCulprit

Intervention = (
    AliasLibrary
    | BlockImport
    | CallFirst
    | ChangeNumber
    | ChangePackage
    | ClearVariable
    | DeepBind
    | DropArgument
    | EditList
    | ImportFirst
    | LoadDll
    | LoadOrder
    | PostponeImport
    | RepeatAfterFork
    | RestoreState
    | RunAfter
    | RunFirst
    | SetArgument
    | SetOption
    | SetVariable
    | ShellCommand
    | SpawnChildren
    | WithoutCulprit
)
# The interventions of one trial. With none, the subject runs as it is.
Variant = tuple[Intervention, ...]

__all__ = [
    "AliasLibrary",
    "BlockImport",
    "CallFirst",
    "ChangeNumber",
    "ChangePackage",
    "ClearVariable",
    "DeepBind",
    "DropArgument",
    "EditList",
    "ImportFirst",
    "Intervention",
    "LoadDll",
    "LoadOrder",
    "PostponeImport",
    "RepeatAfterFork",
    "RestoreState",
    "RunAfter",
    "RunFirst",
    "SetArgument",
    "SetOption",
    "SetVariable",
    "Setup",
    "ShellCommand",
    "SpawnChildren",
    "Variant",
    "WithoutCulprit",
]
