"""Tries one candidate after another on a failing program, and narrows the one that works.

A candidate that reveals another failure is kept, and the search goes on from there.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from ..engine.arms import trials_with
from ..engine.comparison import Comparison, Verdict
from ..engine.engine import Engine
from ..engine.minimiser import minimise
from ..interventions import ClearVariable, ImportFirst, RestoreState, Variant
from ..interventions.variants import conflict, joined, key_of, libraries_of
from ..model.failure import Failure
from ..model.record import Record
from ..model.trial import PROGRAM
from ..model.watch import Watch
from ..rules import failure_cures, loader_cures, package_leads, users_variables
from ..rules.candidates import call_first, candidates, loaded_before
from ..rules.failures import failures
from ..rules.knobs import import_first
from ..rules.outcomes import program_failure
from ..rules.questions import baseline_question, failure_question
from ..rules.users_variables import UsersVariables
from .proposals import Versions, nearest_first, no_versions, working_parts

_NO_VARIABLES = UsersVariables()
_MOST_FAULTS = 3
_MOST_BRANCHES = 3  # other failures that are followed up from one


@dataclass(frozen=True)
class _Stage:
    """How the program fails with the interventions that are kept so far."""

    kept: Variant
    failures: tuple[Failure, ...]  # the last is the one that remains
    seen: Record  # as a run with those interventions showed it


def _in_place(variant: Variant) -> Variant:
    """Restore state right after its import, for an import that is not to be moved."""
    return tuple(
        replace(one, module=None) if isinstance(one, RestoreState) else one for one in variant
    )


def _is_a_new_hang(failure: Failure, first: Failure) -> bool:
    """Such a hang is no progress unless it comes at a later line, and each run of it waits."""
    return failure.signature == "hang" and first.signature != "hang"


class FailureSearch:
    def __init__(
        self, engine: Engine, failure: Failure, users: UsersVariables, versions: Versions
    ) -> None:
        self._users, self._versions = users, versions
        self._engine, self._record, self._failure = engine, engine.record, failure
        self._question = failure_question(self._record, failure)

    def run(self) -> None:
        self._search(_Stage((), (self._failure,), self._record))

    def _screen(self, variant: Variant) -> Comparison:
        return self._engine.screen(self._question, variant)

    def _works(self, variant: Variant) -> bool:
        return self._screen(variant).verdict == "better"

    def _is_explained(self) -> bool:
        """Another start, or an early import, leaves open which library it is. A knob may tell."""
        record = self._record
        cures = [cure for cure in failure_cures.cures(record) if cure[-1].cause != "start"]
        return any(not failure_cures.is_only_early(record, cure) for cure in cures)

    def _in_groups(self, stage: _Stage, groups: list[Variant]) -> Iterator[Variant]:
        def verdict(part: Variant) -> Verdict:
            screen = self._screen(joined(stage.kept, part))
            is_as_before = screen.failure and screen.failure.is_same_as(stage.failures[-1])
            return "same" if is_as_before else screen.verdict

        for group in groups:
            if not failure_cures.cures(self._record):
                yield from working_parts(group, verdict)

    def _in_versions(self, leads: list[Variant]) -> Iterator[Variant]:
        if not failure_cures.cures(self._record):
            yield from nearest_first(leads, self._versions)

    def _candidates(self, stage: _Stage) -> Iterator[Variant]:
        """What the evidence points at comes first. A download for a mere guess comes last."""
        seen, failure = stage.seen, stage.failures[-1]
        first, last = candidates(seen, failure)
        yield from loader_cures.for_error(seen, failure.load)
        yield from self._in_groups(stage, users_variables.pointed_at(seen, failure, self._users))
        yield from self._in_versions(package_leads.likely(seen, failure))
        yield from first
        yield from self._in_groups(stage, users_variables.unsuspected(seen, self._users))
        yield from last
        yield from self._in_versions(package_leads.possible(seen, failure, failures(self._record)))

    def _search(self, stage: _Stage) -> None:
        """A failure at a later line is followed up at once, and any other after all candidates."""
        branches = []
        for candidate in self._candidates(stage):
            is_new = not key_of(candidate) <= key_of(stage.kept)
            is_wanted = candidate[0].cause == "setting" or not failure_cures.cures(self._record)
            if not is_new or not is_wanted or conflict(stage.kept, candidate):
                continue
            branch = self._pursue(stage, joined(stage.kept, candidate))
            if branch and failure_cures.comes_later(branch.failures[-1], stage.failures[-1]):
                self._follow_up(branch)
            elif branch and not _is_a_new_hang(branch.failures[-1], stage.failures[-1]):
                branches.append(branch)
            if self._is_explained():
                return
        for branch in branches[:_MOST_BRANCHES]:
            self._follow_up(branch)

    def _follow_up(self, branch: _Stage) -> None:
        if len(branch.failures) > _MOST_FAULTS or failure_cures.cures(self._record):
            return
        self._engine.repeat(self._question, branch.kept)
        if self._screen(branch.kept).verdict == "different failure":
            self._search(branch)

    def _pursue(self, stage: _Stage, variant: Variant) -> _Stage | None:
        """Confirm a variant that works. Return the stage that follows, if it reveals a failure."""
        if (self._record.watch or Watch()).scripts[1:]:  # the top of each script would get it
            variant = _in_place(variant)
        screen = self._screen(variant)
        if screen.could_not_apply:
            variant = _in_place(variant)
            screen = self._screen(variant)
        if screen.verdict == "better":
            self._confirm(self._narrowed(variant))
        if screen.verdict != "different failure" or not screen.failure:
            return None
        trial = trials_with(self._record.trials, PROGRAM, variant)[0]
        if failure_cures.moves_failure(trial, self._failure.called):
            self._engine.repeat(self._question, variant)  # as evidence of a clash
            return None
        is_known = any(screen.failure.is_same_as(failure) for failure in stage.failures)
        if is_known or failure_cures.is_caused_by(screen.failure, variant):
            return None
        seen = stage.seen
        if trial.is_watched:
            seen = replace(self._record, watch=trial.watch, changes=trial.changes)
        return _Stage(variant, (*stage.failures, screen.failure), seen)

    def _narrowed(self, variant: Variant) -> Variant:
        needed = tuple(minimise(variant, lambda some: self._works(tuple(some))))
        restored = [one for one in needed if isinstance(one, RestoreState)]
        modules = list(dict.fromkeys(one.module for one in restored if one.module))
        if modules:  # moving the import to the top may be all that it took
            rest = tuple(one for one in needed if one not in restored)
            only_moved = rest + import_first(self._record, modules)
            needed = only_moved if self._works(only_moved) else needed
        if isinstance(needed[-1], ClearVariable):
            needed = self._to_folders(needed[:-1], needed[-1])
        if isinstance(needed[-1], ImportFirst):
            self._find_rivals(needed[:-1], needed[-1].order)
        return needed

    def _to_folders(self, kept: Variant, cleared: ClearVariable) -> Variant:
        """Of a variable that lists folders, drop only those that do the harm."""
        folders = users_variables.folders_of(cleared, self._users)
        if not folders:
            return (*kept, cleared)
        return (*kept, *minimise(folders, lambda some: self._works((*kept, *some))))

    def _find_rivals(self, kept: Variant, order: list[str]) -> None:
        """Find the fewest libraries that, loaded before these, bring the failure back."""

        def brings_it_back(rivals: list[str]) -> bool:
            return not self._works(kept + import_first(self._record, rivals + order))

        earlier = loaded_before(self._record.watch or Watch(), order[0])
        if earlier and brings_it_back(earlier):
            minimise(earlier, brings_it_back)

    def _confirm(self, variant: Variant) -> None:
        (comparison,) = self._engine.confirm(self._question, [variant])
        if not comparison.is_cure:
            return
        for gentler in filter(None, self._gentler_than(variant)):
            if self._works(gentler):
                self._engine.confirm(self._question, [gentler])
                return

    def _gentler_than(self, cure: Variant) -> Iterator[Variant]:
        """Yield the candidates that let the user keep what this cure takes away."""
        record, failure = self._record, self._failure
        is_absence = all(one.cause == "absence" for one in cure)
        if is_absence and failure.step.startswith(("import ", "from ")):
            leads = package_leads.possible(record, failure, failures(record))
            yield from nearest_first(leads, self._versions)
        elif is_absence:
            yield call_first(record, failure, libraries_of(cure))
        if failure_cures.drops_allocator(record, cure):
            yield from loader_cures.keeping_allocator(record)


def cure_failure(
    engine: Engine, users: UsersVariables = _NO_VARIABLES, versions: Versions = no_versions
) -> None:
    """Search only if the program fails again with no observer."""
    record = engine.record
    failure = program_failure(record)
    if failure and engine.fails_again(baseline_question(record, "unobserved")):
        FailureSearch(engine, failure, users, versions).run()
