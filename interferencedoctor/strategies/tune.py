"""Finds the smallest set of settings under which a program runs best. See docs/tune.md."""

import dataclasses
import itertools

from ..engine.comparison import Comparison
from ..engine.engine import Engine
from ..engine.minimiser import minimise
from ..interventions import Variant
from ..interventions.variants import has_code, joined, key_of, unique
from ..model.searches import Tuning
from ..rules.outcomes import program_failure
from ..rules.questions import screening_question, settings_question
from ..rules.settings import Setting

_MOST_WINNERS = 4


def _all_at_once(variants: list[Variant]) -> Variant:
    """Of two values of one knob, the earlier stays."""
    together: Variant = ()
    for variant in reversed(variants):
        together = joined(together, variant)
    return together


class Tune:
    """Keeps the best so far in the record, so that Ctrl-C loses nothing."""

    def __init__(self, engine: Engine, settings: list[Setting]) -> None:
        self._engine, self._record, self._settings = engine, engine.record, settings
        self._tuning = Tuning(settings=[setting.variant for setting in settings])
        self._record.tuning = self._tuning
        self._question = screening_question(self._record)
        self._screened: list[Variant] = []

    def run(self) -> None:
        with self._engine.leaving_time_to_confirm():
            self._explore()
            if self._tuning.best:
                self._combine()
                self._prune()
        self._confirm()

    def _lead(self, variant: Variant) -> Comparison:
        return self._engine.compare(self._question, variant, "search")

    def _beats(self, variant: Variant, rival: Variant) -> bool:
        question = screening_question(self._record, rival)
        return self._engine.screen(question, variant).verdict == "better"

    def _groups(self) -> list[Variant]:
        """Return all thread counts at once, and all ways of waiting.

        To limit one pool may only hand the CPUs to the next.
        """
        groups: dict[str, list[Variant]] = {}
        for variant, group, _ in self._settings:
            if group and self._lead(variant).verdict != "worse":
                groups.setdefault(group, []).append(variant)
        return [_all_at_once(members) for members in groups.values()]

    def _winners(self) -> list[Variant]:
        """Return the best first. Of those about as good, the simplest comes first."""
        failed = {key_of(trial.interventions) for trial in self._record.trials if trial.failure}
        sound = [one for one in self._screened if not any(key <= key_of(one) for key in failed)]
        leads = [(variant, self._lead(variant)) for variant in unique(sound)]
        gains = [(one, lead.effect.ratio) for one, lead in leads if lead.is_cure and lead.effect]
        winners = [variant for variant, _ in sorted(gains, key=lambda gain: -gain[1])]
        level = []
        for variant in winners:
            against = dataclasses.replace(self._question, control=variant)
            if self._engine.compare(against, winners[0], "search").verdict != "better":
                level.append(variant)
        level.sort(key=lambda variant: (len(variant), has_code(variant)))
        return unique([*level, *winners])

    def _try(self, variant: Variant) -> None:
        self._screened.append(variant)
        try:
            self._engine.screen(self._question, variant)
        finally:
            self._tuning.best = next(iter(self._winners()), ())

    def _is_ruled_out(self, setting: Setting) -> bool:
        """Only `tune` looks for a gain among settings that together made no difference."""
        groups = [group for group in self._screened if key_of(setting.variant) <= key_of(group)]
        is_flat = any(self._lead(group).verdict == "same" for group in groups)
        return is_flat and self._record.command != "tune"

    def _explore(self) -> None:
        varied = [setting.variant for setting in self._settings if setting.is_varied]
        for variant in [*varied, *self._groups()]:
            self._try(variant)
        for variant, group in itertools.product(varied, self._groups()):
            self._try(joined(group, variant))  # four workers may win only with one thread each
        for setting in self._settings:
            if program_failure(self._record):
                return
            if not self._is_ruled_out(setting):
                self._try(setting.variant)
        for group in self._groups():  # now without the members that lose by themselves
            self._try(group)

    def _combine(self) -> None:
        """A large fault drowns small ones, so the groups get another chance beside its cure."""
        tuning = self._tuning
        for other in unique([*self._winners()[1:_MOST_WINNERS], *self._groups()]):
            together = joined(tuning.best, other)
            if key_of(together) != key_of(tuning.best) and self._beats(together, tuning.best):
                tuning.best = together

    def _prune(self) -> None:
        """The settings that did most by themselves are the first to be kept."""
        whole = self._tuning.best

        def gain_alone(variant: Variant) -> float:
            effect = self._lead(variant).effect
            return effect.ratio if effect else 1

        def is_as_good(some: Variant) -> bool:
            lead = self._engine.screen(self._question, some)
            return lead.verdict == "better" and not self._beats(whole, some)

        ranked = sorted(whole, key=lambda intervention: -gain_alone((intervention,)))
        self._tuning.best = tuple(minimise(ranked, lambda some: is_as_good(tuple(some))))

    def _confirm(self) -> None:
        """A winner that breaks a guard now gives way to the next."""
        tuning, question = self._tuning, settings_question(self._record)
        rejected = []
        while tuning.best and not program_failure(self._record):
            (comparison,) = self._engine.confirm(question, [tuning.best])
            if comparison.verdict != "worse" or comparison.whole:
                return
            rejected.append(key_of(tuning.best))
            tuning.best = next((one for one in self._winners() if key_of(one) not in rejected), ())
