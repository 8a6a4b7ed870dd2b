"""A number of threads in the user's source or command that is larger than the CPUs."""

from ..interventions import ChangeNumber, SetArgument, Variant
from ..model.costs import ThreadArgument
from ..model.record import Record
from ..words import count


def of_program(record: Record) -> list[ThreadArgument]:
    return record.program.thread_arguments if record.program else []


def lowered(argument: ThreadArgument, threads: int) -> Variant:
    if not argument.location:
        return (SetArgument(argument=argument.name, value=str(threads)),)
    line, name = argument.location, argument.name
    return (ChangeNumber(line=line, argument=name, old=argument.value, new=threads),)


def described(record: Record, argument: ThreadArgument) -> str:
    asks = f"{argument.location or 'The command'} asks for {argument.value} threads"
    return f"{asks} with {argument.name}, on {count(record.host.thread_budget(), 'CPU')}"
