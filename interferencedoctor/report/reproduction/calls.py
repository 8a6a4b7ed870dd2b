"""A scan's recipe as lines of Python: a library's own calls where its probe gives examples, else the probe file's."""

import keyword
import re
from collections.abc import Container, Iterator

from ...model.host import Environment, Library
from ...model.scenario import Recipe, Step, Workload
from ...words import file_name


def probe_module(library: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", library, flags=re.ASCII) + "_probe"


def path_expression(environment: Environment, library: Library) -> str:
    """For a shared object: inside the environment, in the system, or left to the loader to find."""
    for prefix in (*environment.prefixes[:1], "<env>"):
        if library.path.startswith(prefix + "/"):
            return f"sys.prefix + {library.path.removeprefix(prefix)!r}"
    return repr(
        library.path if library.path.startswith(("/usr/", "/lib")) else file_name(library.path)
    )


def _import(module: str) -> str:
    is_plain = all(
        part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")
    )
    return f"import {module}" if is_plain else f"__import__({module!r})"


class Calls:
    def __init__(
        self, environment: Environment, probed: Container[str], works: list[Workload]
    ) -> None:
        """`works` are those that will be called after the steps."""
        self._environment, self._probed, self._works = environment, probed, dict(works)

    def _example(self, name: str, key: str) -> list[str]:
        library = self._environment.library(name)
        text = library.examples.get(key, "").replace(
            "{name}", probe_module(name).removesuffix("_probe")
        )
        return text.replace("{path}", path_expression(self._environment, library)).splitlines()

    def _workload(self, name: str) -> list[str]:
        first = next(
            (
                key
                for key in self._environment.library(name).examples
                if key not in ("import", "query")
            ),
            "",
        )
        return self._example(name, self._works.get(name, first))

    def function(self, work: Workload) -> str:
        """An expression for something to call, once its library has taken its steps."""
        if work[0] in self._probed:
            module = probe_module(work[0])
            return f"{module}.work_{probe_module(work[1]).removesuffix('_probe')}({module}.context)"
        return "lambda: " + "".join(self._example(*work)[-1:])

    def query(self, name: str) -> str:
        module = probe_module(name)
        return (
            f"{module}.query({module}.context)"
            if name in self._probed
            else "".join(self._example(name, "query")[-1:])
        )

    def _of_step(self, step: Step) -> list[str]:
        name, library = step.library, self._environment.library(step.library)
        if step.kind == "code":
            return step.code.splitlines()
        if step.kind == "restore":
            return ["os.sched_setaffinity(0, all_cpus)"]
        if step.kind == "query":
            return list(filter(None, [self.query(name)]))
        if name in self._probed and not step.module:
            module = probe_module(name)
            return [
                f"{module}.use()"
                if step.kind == "use"
                else f"import {module}  # it is in the --repro script"
            ]
        if step.kind == "use":
            return self._workload(name)
        return (
            [_import(step.module)]
            if step.module
            else self._example(name, "import") or [_import(library.module or name)]
        )

    def by_step(self, recipe: Recipe) -> Iterator[list[str]]:
        """What has been imported or prepared once is not written again."""
        written: set[str] = set()
        for step in recipe.steps:
            lines = self._of_step(step)
            repeated = (
                lines
                if step.kind in ("code", "restore")
                else lines[-1:]
                if step.kind != "import"
                else []
            )
            yield [line for line in lines if line in repeated or line not in written]
            written.update(lines)

    def lines(self, recipe: Recipe) -> list[str]:
        restores = (
            ["import os", "all_cpus = os.sched_getaffinity(0)"]
            if Step("restore") in recipe.steps
            else []
        )
        return restores + [line for lines in self.by_step(recipe) for line in lines]
