"""The healthy twin of a scan's worker: the same work, without what may harm it."""

from collections.abc import Hashable

from .base import BaseIntervention, Setup


class WithoutCulprit(BaseIntervention, frozen=True, kw_only=True, tag="without-culprit"):
    def apply(self, setup: Setup) -> None:
        """Change nothing here: the workers follow the control of their scenario."""

    def describe(self) -> str:
        return "without the culprit"

    @property
    def key(self) -> Hashable:
        return "without-culprit"
