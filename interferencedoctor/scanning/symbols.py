"""Libraries that answer each other's symbols are tried as a pair, since a third may stand between them in a group."""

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
    lab: WorkerPool, orders: list[list[str]], packages: Packages, record: Record
) -> None:
    with bindings.logged(lab.folder) as log:
        variables = tuple(log.variables.items())
        recipes = [
            Recipe(tuple(Step("import", name) for name in order), variables) for order in orders
        ]
        lab.workers([(recipe, 0) for recipe in recipes], together=False)
        for recipe in recipes:
            lab.end(recipe)
        record.bindings = log.read(packages)


def try_pairs(
    lab: WorkerPool, load_orders: LoadOrders, surveys: Surveys, packages: Packages, record: Record
) -> None:
    """Only where a package is unknown, and so is never put to work; or where a clash wants its evidence."""
    names = {
        survey.target.package.name: name
        for name, survey in surveys.items()
        if survey.target.package
    }
    has_stranger = any(name not in built_in() for name in names.values())
    orders = [*surveys.clashes, *(surveys.groups if has_stranger else [])]
    if len(names) < 2 or not orders:
        return
    _record_bindings(lab, [order for order in orders if len(order) > 1], packages, record)
    bound = (each for each in record.bindings if each.package in names and each.lender in names)
    pairs = dict.fromkeys((names[each.lender or ""], names[each.package]) for each in bound)
    for pair in [list(pair) for pair in pairs if not set(pair) <= built_in().keys()][:_MOST_PAIRS]:
        if pair not in surveys.groups:
            load_orders.try_order(pair)
            lab.end(surveys.in_company(pair))
