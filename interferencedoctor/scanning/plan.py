"""The stages of a scan, likeliest faults first."""

from functools import partial

from ..engine.engine import Engine
from ..inventory.catalog import built_in
from ..inventory.packages import Packages
from ..model.record import Record
from ..stages import Stage
from ..subjects.workers.pool import WorkerPool
from . import alternating, extensions, forking, groups, idling, pins, quota, submodules, symbols
from .load_order import LoadOrders
from .options import ScanOptions
from .oversubscription import Crowds
from .single_library import Surveyor
from .surveys import Surveys
from .timer import Timer

_UNTIMED = ("survey", "idle", "together", "submodules", "extensions", "symbols", "exit")
_THOROUGH = ("other-steps", "variants")  # these can find only notes
_PARALLEL = ("pins", "victims", "in-workers", "alternating", "in-threads", "other-steps")


def timed_stages(surveys: Surveys, timer: Timer, record: Record) -> dict[str, Stage]:
    """Return the stages that need nothing but a sampler.

    By default only a library whose threads spin is tried in a usage pattern.
    """
    crowds = Crowds(surveys, timer, record)
    suspects = partial(pins.suspects, surveys)
    culprits = partial(alternating.culprits, surveys, timer)
    stages = [
        Stage("pins", partial(pins.confirm_first_victim, surveys, timer), suspects),
        Stage(
            "victims", partial(pins.time_other_victims, surveys, timer, record.thorough), suspects
        ),
        Stage(
            "under-quota",
            partial(quota.time_loop, surveys, timer, record),
            partial(surveys.accusable, timer.blamed),
        ),
        Stage("groups", partial(groups.screen, surveys, timer), partial(groups.victims, surveys)),
        Stage("other-steps", partial(pins.time_other_steps, surveys, timer), suspects),
    ]
    if record.thorough:
        stages.append(
            Stage("alternating", partial(alternating.try_culprit, surveys, timer), culprits)
        )
    else:
        spinners = partial(surveys.spinning, culprits)
        stages.append(
            Stage("alternating", partial(alternating.screen_spinner, surveys, timer), spinners)
        )
    if record.thorough or record.workers:
        stages.append(Stage("in-workers", crowds.time_processes, crowds.libraries))
        stages.append(Stage("in-threads", crowds.time_threads, crowds.not_guilty))
    else:
        stages.append(Stage("in-workers", crowds.screen_one_spinner))
    return {stage.check: stage for stage in stages}


def _loads_submodules(options: ScanOptions, pool: WorkerPool) -> bool:
    """Tell whether to load the named packages' submodules.

    That takes two more processes with all of them, so by default it is done only where a package
    has no probe.
    """
    has_stranger = not pool.setup.targets.keys() <= built_in().keys()
    is_wanted = options.thorough or options.quick or has_stranger
    return is_wanted and bool(options.libraries) and not options.everything


def stages(
    options: ScanOptions,
    packages: Packages,
    pool: WorkerPool,
    surveys: Surveys,
    timer: Timer,
    engine: Engine,
) -> tuple[list[Stage], list[Stage]]:
    """Return the stages that can find a slowdown that lasts, and then the rest."""
    record = engine.record
    surveyor = Surveyor(engine, pool, packages, surveys)
    load_orders = LoadOrders(engine, pool, surveyor, surveys)
    timed = timed_stages(surveys, timer, record)
    first = [
        Stage("survey", partial(surveyor.survey_all, options)),
        Stage(
            "after-call",
            partial(idling.after_a_call, pool, timer, surveys),
            partial(idling.with_work, surveys),
        ),
        Stage(
            "idle",
            partial(idling.watch, pool, surveyor, surveys),
            partial(idling.libraries, surveys),
        ),
        timed["pins"],
        Stage("together", load_orders.load),
        timed["victims"],
        timed["under-quota"],
        timed["groups"],
        Stage("submodules", partial(submodules.load, engine, pool, surveyor, surveys)),
        Stage("extensions", partial(extensions.load, engine, pool, surveyor, surveys, packages)),
        Stage("symbols", partial(symbols.try_pairs, pool, load_orders, surveys, packages, record)),
    ]
    later = [
        timed["in-workers"],
        timed["alternating"],
        Stage("exit", load_orders.exit),  # late, because it ends the workers that the timings use
        timed.get("in-threads"),  # later still: each calling thread leaves a pool of its own behind
        Stage("fork", partial(forking.fork_all, engine, pool, surveys)),
        timed["other-steps"],
        Stage("variants", surveyor.try_variants),
    ]

    def applies(stage: Stage) -> bool:
        if stage.check == "submodules":
            return _loads_submodules(options, pool)
        if options.quick:
            return stage.check in _UNTIMED
        if stage.check in _THOROUGH and not options.thorough:
            return False
        if stage.check == "under-quota":
            return bool(record.host.limiting_quota)
        return record.host.cpus > 1 or stage.check not in _PARALLEL

    return list(filter(applies, first)), list(filter(applies, filter(None, later)))
