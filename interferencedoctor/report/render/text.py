"""Makes foreign text safe to show. Each format adds its own escaping to this."""

import re

# Controls, which drive terminals and are illegal in XML; marks that reorder or break lines; what
# UTF-8 or XML lack.
HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufeff\ufffe\uffff]"
)
LONGEST_LINE = 1200


def visible(text: str) -> str:
    """Spell out every character that would act rather than show. Lines and tabs stay."""
    return HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def line(text: str, most: int = LONGEST_LINE) -> str:
    """Return the text as one line of bounded length."""
    flat = " ".join(visible(text[: most * 4]).split())
    return flat if len(flat) <= most else f"{flat[: most - 3]}..."


def joined(*parts: object, by: str = ", ") -> str:
    """Join the parts, leaving out those that are empty, false or None."""
    return by.join(str(part) for part in parts if part)


def short_mask(mask: str) -> str:
    """Shorten a sparse mask of many CPUs to its ends."""
    parts = mask.split(",")
    return ",".join(parts if len(parts) <= 6 else [*parts[:3], "...", parts[-1]])


def percent(part: float, whole: float = 1) -> str:
    return f"{part / whole:.0%}" if whole else ""
