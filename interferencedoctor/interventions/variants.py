"""Builds, joins and describes variants."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from . import ClearVariable, Setup, SetVariable, Variant

Key = frozenset[Hashable]
_MOST_NAMED = 3  # of the user's variables


def variables(env: Mapping[str, str | None]) -> Variant:
    return tuple(SetVariable(variable=name, value=value) for name, value in env.items())


def marked(variant: Variant, **fields: Any) -> Variant:
    """Return the variant with an owner, a knob, a note or `usual` on each intervention."""
    return tuple(replace(intervention, **fields) for intervention in variant)


def key_of(variant: Variant) -> Key:
    return frozenset(intervention.key for intervention in variant)


def unique(variants: Iterable[Variant]) -> list[Variant]:
    """Keep the first of those that make the same change."""
    first: dict[Key, Variant] = {}
    for variant in variants:
        first.setdefault(key_of(variant), variant)
    return list(first.values())


def setup_of(variant: Variant) -> Setup:
    setup = Setup()
    for intervention in variant:
        intervention.apply(setup)
    return setup


def describe(variant: Variant) -> str:
    cleared = [one for one in variant if isinstance(one, ClearVariable)]
    if len(cleared) <= _MOST_NAMED:
        return ", ".join(intervention.describe() for intervention in variant) or "as it is"
    others = [one.describe() for one in variant if one not in cleared]
    return ", ".join([*others, f"without {len(cleared)} of your variables"])


def is_usual(variant: Variant) -> bool:
    return bool(variant) and all(intervention.usual for intervention in variant)


def is_guessed(variant: Variant) -> bool:
    return bool(variant) and all(intervention.guessed for intervention in variant)


def has_code(variant: Variant) -> bool:
    return bool(setup_of(variant).snippets)


def libraries_of(variant: Variant) -> list[str]:
    names = [name for intervention in variant for name in intervention.libraries]
    return list(dict.fromkeys(names))


def conflict(first: Variant, second: Variant) -> bool:
    return any(one.conflicts_with(other) for one in first for other in second)


def joined(first: Variant, second: Variant) -> Variant:
    """Return both together. Where they conflict, the second stays."""
    repeated = key_of(second)
    kept = [one for one in first if one.key not in repeated and not conflict((one,), second)]
    return (*kept, *second)
