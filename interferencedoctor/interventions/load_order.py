"""Have a scan's worker load its libraries in another order."""

from collections.abc import Hashable

from ..model.scenario import Recipe
from .base import BaseIntervention, Setup


class LoadOrder(BaseIntervention, frozen=True, kw_only=True, tag="load-order"):
    recipe: Recipe

    def apply(self, setup: Setup) -> None:
        """Change nothing here: the worker follows this recipe in place of its scenario's."""

    def describe(self) -> str:
        return f"in the order {', '.join(self.recipe.libraries)}"

    @property
    def key(self) -> Hashable:
        return "load-order", self.recipe

    @property
    def libraries(self) -> list[str]:
        return self.recipe.libraries
