"""Tries as a pair the libraries that answer each other's symbols.

In a group, a third library may stand between them.
"""

from ..inventory import bindings
from ..inventory.catalog import built_in
from ..inventory.packages import Packages
from ..model.record import Record
from ..model.scenario import Recipe, Step
from ..subjects.workers.pool import WorkerPool
from .load_order import LoadOrders
from .surveys import Surveys

_MOST_PAIRS = 8


def _record_bindings(
    pool: WorkerPool, orders: list[list[str]], packages: Packages, record: Record
) -> None:
    with bindings.logged(pool.folder) as log:
        variables = tuple(log.variables.items())
        recipes = [
            Recipe(tuple(Step("import", name) for name in order), variables) for order in orders
        ]
        pool.workers([(recipe, 0) for recipe in recipes], together=False)
        for recipe in recipes:
            pool.end(recipe)
        record.bindings = log.read(packages)


def try_pairs(
    pool: WorkerPool, load_orders: LoadOrders, surveys: Surveys, packages: Packages, record: Record
) -> None:
    """Record who answers whose symbols, and load those libraries in pairs.

    This is done only where a package is unknown, and so is never put to work, or where a clash
    needs its evidence.
    """
    names = {
        survey.target.package.name: name
        for name, survey in surveys.items()
        if survey.target.package
    }
    has_stranger = any(name not in built_in() for name in names.values())
    orders = [*surveys.clashes, *(surveys.groups if has_stranger else [])]
    if len(names) < 2 or not orders:
        return
    _record_bindings(pool, [order for order in orders if len(order) > 1], packages, record)
    pairs = []
    for binding in record.bindings:
        if binding.package in names and binding.lender in names:
            pair = [names[binding.lender], names[binding.package]]
            if pair not in pairs and not set(pair) <= built_in().keys():
                pairs.append(pair)
    for pair in pairs[:_MOST_PAIRS]:
        if pair not in surveys.groups:
            load_orders.try_order(pair)
            pool.end(surveys.together(pair))
