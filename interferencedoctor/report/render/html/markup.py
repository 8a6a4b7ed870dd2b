"""Builds HTML so that escaping is the default: only what `tag` made passes through as markup."""

from html import escape

from ..text import line

_END_A_LINE = {"head", "header", "section", "details", "p", "tr", "li", "dd", "svg", "pre"}


class Markup(str):
    """Text that is already HTML."""


def tag(name: str, /, *children: str, **attributes: object) -> Markup:
    """Build an element, escaping every child that is not Markup.

    An attribute that is None is left out. In its name, a last underscore is dropped and others
    become hyphens.
    """
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(line(str(value)))}"'
        for key, value in attributes.items()
        if value is not None
    )
    content = "".join(
        child if isinstance(child, Markup) else escape(line(child), quote=False)
        for child in children
    )
    ending = "\n" if name in _END_A_LINE else ""
    return Markup(f"<{name}{pairs}>{content}</{name}>{ending}")


def across(share: float) -> str:
    """Write a share of a chart's width in percent.

    So a chart stretches with the page, while its text and dots keep their size.
    """
    return f"{min(max(share, 0), 1):.2%}"


def lane(label: str, *shapes: str, height: int = 22, kind: str = "") -> Markup:
    """Build one labelled row of a chart."""
    drawing = tag(
        "svg", *shapes, width="100%", height=height, role="img", aria_label=label or "axis"
    )
    return tag("div", tag("span", label), drawing, class_=f"lane {kind}")


def axis(ticks: list[tuple[float, str]]) -> Markup:
    def anchor(share: float) -> str:
        if share < 0.05:
            return "start"
        return "end" if share > 0.95 else "middle"

    marks = [tag("line", x1=across(share), x2=across(share), y1=0, y2=4) for share, _ in ticks]
    marks += [
        tag("text", text, x=across(share), y=16, text_anchor=anchor(share)) for share, text in ticks
    ]
    return lane("", *marks, kind="axis")


def caption(text: str) -> Markup:
    return tag("p", text, class_="caption")
