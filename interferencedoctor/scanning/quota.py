"""A loop of calls under the CPU quota. The control is the same work within its thread budget."""

from ..interventions.variants import setup_of
from ..model.record import Record
from ..model.scenario import Scenario
from ..rules.mechanisms.quota import confinement
from .oversubscription import within_budget, working_threads
from .surveys import Surveys
from .timer import Suspicion, Timer


def time_loop(surveys: Surveys, timer: Timer, record: Record, name: str) -> None:
    survey, threads = surveys[name], record.host.thread_budget()
    usual = working_threads(timer.sampler, survey, survey.alone)
    if usual <= threads:
        return
    control = within_budget(timer.sampler, record, survey, threads, usual)
    control = control or setup_of(confinement(threads)).applied_to(survey.alone)
    scenario = Scenario(kind="quota", treatment=survey.alone, control=control, work=survey.work)
    suspicion = Suspicion(scenario, name, "a loop of calls under the quota")
    screen = timer.screen(suspicion)
    timer.keep(screen if screen.verdict == "clear" else timer.confirm(suspicion))
