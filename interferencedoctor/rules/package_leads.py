"""The other versions and wheels that the evidence points at. Each is advice until it is tried.

A lead names only a package that is installed, or its alternative in the table below.
"""

import re
from collections.abc import Iterator

from ..interventions import ChangePackage, ShellCommand, Variant
from ..model.failure import Failure
from ..model.findings import ExplainedFailure
from ..model.host import FileClash
from ..model.loading import LoadError, Mismatch, Release
from ..model.record import Record
from ..words import listed
from . import load_errors, wording

# Wheels of the same makers, with the same module and the same versions, that need less.
_WITHOUT_DESKTOP = {
    "opencv-python": "opencv-python-headless",
    "opencv-contrib-python": "opencv-contrib-python-headless",
}


def _public(version: str) -> str:
    """Return a version without its local part, which PEP 440 forbids after < and >."""
    return version.partition("+")[0]


def _another(release: Release | None, specifier: str) -> Iterator[Variant]:
    """A wheel over conda's package would mix two installers, so that is only advice."""
    if not release:
        return
    if release.installer == "pip":
        yield (ChangePackage(package=release.package, version=None, specifier=specifier),)
    elif release.installer == "conda":
        yield (ShellCommand(command=f"conda install '{release.package}{specifier}'"),)


def _newer(release: Release | None) -> Iterator[Variant]:
    return _another(release, f">{_public(release.version)}" if release else "")


def _older(release: Release | None) -> Iterator[Variant]:
    return _another(release, f"<{_public(release.version)}" if release else "")


def nearest(releases: list[Release | None]) -> list[Variant]:
    return [lead for step in (_newer, _older) for release in releases for lead in step(release)]


def _for_numpy(mismatch: Mismatch, numpy: Release) -> list[Variant]:
    built = mismatch.built.release
    if mismatch.is_for_numpy_1 and not numpy.version.startswith("1."):
        return [*_another(numpy, "<2"), *_newer(built)]
    return nearest([numpy, built])


def for_mismatch(mismatch: Mismatch | None) -> list[Variant]:
    if not mismatch:
        return []
    if mismatch.numpy:
        return _for_numpy(mismatch, mismatch.numpy)
    return nearest([mismatch.built.release, *mismatch.others])


def for_load_error(error: LoadError | None) -> list[Variant]:
    release = error.needer.release if error and error.needer else None
    if not error or not release or error.others:
        return []
    if error.problem == "missing" and release.package in _WITHOUT_DESKTOP:
        headless = ChangePackage(
            package=_WITHOUT_DESKTOP[release.package],
            version=None,
            specifier=f"=={release.version}",
            replaces=[release.package],
            note="it has the same module, but cannot open windows",
        )
        return [(headless,)] if release.installer == "pip" else []
    if load_errors.is_between_versions(error) and error.chosen:
        return nearest([release, error.chosen.release])
    if error.problem in ("symbol", "version"):  # an earlier build asks less of the system
        return [*_older(release), *_newer(release)]
    return list(_newer(release)) if error.problem == "unusable" else []


def _conda_command(pins: dict[str, str], from_conda: list[str], kept: str) -> str:
    from_pip = [name for name in pins if name not in from_conda]
    dropped = [name for name in from_conda if name != kept]
    steps = []
    if from_pip:
        steps.append(f"pip uninstall -y {' '.join(from_pip)}")
    if dropped:
        steps.append(f"conda remove -y --force {' '.join(dropped)}")
    installer = "conda install -y --force-reinstall" if kept in from_conda else "pip install"
    return " && ".join([*steps, f"{installer} {kept}=={pins[kept]}"])


def versions_in(clashes: list[FileClash]) -> dict[str, str]:
    """Return the clashing packages with their versions. A saved report may hold anything."""
    pins = [pin for clash in clashes for pin in clash.packages]
    return dict(pin.split("==") for pin in pins if re.fullmatch(r"\w[\w.-]*==[\w.+!-]+", pin))


def for_clashes(clashes: list[FileClash]) -> Iterator[Variant]:
    """Yield one lead for each package that could be kept, the one that brings most first."""
    pins = versions_in(clashes)
    from_conda = list(dict.fromkeys(name for clash in clashes for name in clash.from_conda))
    extras = {name: objects for clash in clashes for name, objects in clash.only_in.items()}
    ranked = sorted(pins, key=lambda name: (-len(extras.get(name, ())), name != clashes[0].on_disk))
    for kept in ranked:
        gains = f", which alone has {listed(extras[kept], 3)}" if extras.get(kept) else ""
        losses = [file for name in pins if name != kept for file in extras.get(name, ())]
        loss = f", and gives up {listed(losses, 3)}" if losses else ""
        note, specifier = f"keeps {kept}{gains}{loss}", f"=={pins[kept]}"
        if from_conda:
            yield (ShellCommand(command=_conda_command(pins, from_conda, kept), note=note),)
        else:
            yield (
                ChangePackage(
                    package=kept, version=None, specifier=specifier, replaces=[*pins], note=note
                ),
            )


def _aligned(clashes: list[FileClash]) -> Iterator[Variant]:
    """Yield the leads that keep both packages, for where something else needs each of them."""
    pins, note = versions_in(clashes), "keeps both packages, at one version"
    for name, own in pins.items():
        for version in dict.fromkeys(pins.values()):
            if version != own:
                yield (
                    ChangePackage(package=name, version=None, specifier=f"=={version}", note=note),
                )


def _of_clashes(clashes: list[FileClash]) -> list[Variant]:
    groups = wording.grouped(clashes, lambda clash: clash.library).values()
    return [lead for group in groups for lead in (*for_clashes(group), *_aligned(group))]


def of_libraries(record: Record, names: list[str]) -> list[Variant]:
    releases: list[Release | None] = []
    for library in map(record.environment.library, names):
        if library.package and library.version:
            releases.append(Release(library.package, library.version))
    return nearest(releases)


def likely(record: Record, failure: Failure) -> list[Variant]:
    """Return the leads that the failure itself points at."""
    clashes = [clash for clash in record.clashes if clash.library in failure.libraries]
    leads = [*_of_clashes(clashes), *for_load_error(failure.load)]
    if failure.mismatch and failure.mismatch.numpy:
        leads += for_mismatch(failure.mismatch)
    return leads


def possible(record: Record, failure: Failure, explained: list[ExplainedFailure]) -> list[Variant]:
    """Return those for when nothing else has helped: of the packages that are shown to clash."""
    libraries = []
    for one in explained:
        if one.context == "together" or one.cause == "clash":
            libraries += one.libraries[::-1]
    leads = [*for_mismatch(failure.mismatch), *_of_clashes(record.clashes)]
    return [*leads, *of_libraries(record, libraries)]
