"""Writes a scan's recipe as lines of Python.

They are a library's own calls where its probe gives examples, else those of the probe file.
"""

import keyword
import re
from collections.abc import Container, Iterator

from ...model.host import Environment, Library
from ...model.scenario import Recipe, Step, Workload
from ...words import file_name


def probe_module(library: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", library, flags=re.ASCII) + "_probe"


def path_expression(environment: Environment, library: Library) -> str:
    """Return an expression for a shared object's path.

    The object is inside the environment, in the system, or left to the loader to find.
    """
    for prefix in (*environment.prefixes[:1], "<env>"):
        if library.path.startswith(prefix + "/"):
            return f"sys.prefix + {library.path.removeprefix(prefix)!r}"
    if library.path.startswith(("/usr/", "/lib")):
        return repr(library.path)
    return repr(file_name(library.path))


def _import(module: str) -> str:
    is_plain = all(
        part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")
    )
    return f"import {module}" if is_plain else f"__import__({module!r})"


class Calls:
    def __init__(
        self, environment: Environment, probed: Container[str], works: list[Workload]
    ) -> None:
        """`works` are the workloads that will be called after the steps."""
        self._environment = environment
        self._probed = probed
        self._works = dict(works)

    def _example(self, name: str, key: str) -> list[str]:
        library = self._environment.library(name)
        text = library.examples.get(key, "")
        text = text.replace("{name}", probe_module(name).removesuffix("_probe"))
        text = text.replace("{path}", path_expression(self._environment, library))
        return text.splitlines()

    def _workload(self, name: str) -> list[str]:
        examples = self._environment.library(name).examples
        workloads = [key for key in examples if key not in ("import", "query")]
        first = workloads[0] if workloads else ""
        return self._example(name, self._works.get(name, first))

    def function(self, work: Workload) -> str:
        """Return an expression for the workload's function, once its library is set up."""
        if work[0] in self._probed:
            module = probe_module(work[0])
            return f"{module}.work_{probe_module(work[1]).removesuffix('_probe')}({module}.context)"
        return "lambda: " + "".join(self._example(*work)[-1:])

    def query(self, name: str) -> str:
        if name in self._probed:
            module = probe_module(name)
            return f"{module}.query({module}.context)"
        return "".join(self._example(name, "query")[-1:])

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
            if step.kind == "use":
                return [f"{module}.use()"]
            return [f"import {module}  # it is in the --repro script"]
        if step.kind == "use":
            return self._workload(name)
        if step.module:
            return [_import(step.module)]
        return self._example(name, "import") or [_import(library.module or name)]

    def by_step(self, recipe: Recipe) -> Iterator[list[str]]:
        """Yield the lines of each step. What was imported or prepared once is not repeated."""
        written: set[str] = set()
        for step in recipe.steps:
            lines = self._of_step(step)
            if step.kind in ("code", "restore"):
                repeated = lines
            elif step.kind == "import":
                repeated = []
            else:
                repeated = lines[-1:]
            yield [line for line in lines if line in repeated or line not in written]
            written.update(lines)

    def lines(self, recipe: Recipe) -> list[str]:
        lines = []
        if Step("restore") in recipe.steps:
            lines += ["import os", "all_cpus = os.sched_getaffinity(0)"]
        for step_lines in self.by_step(recipe):
            lines += step_lines
        return lines
