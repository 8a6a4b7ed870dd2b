"""Text from a library, a path or a program stays text, in every field of a constructed report."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from fixtures.constructed import FORMATS, arbitrary, finding, rendered, report, shown
from markdown_it import MarkdownIt

from interferencedoctor.report.render import markdown, render

PRINTABLE = [
    '"><script>alert(1)</script><img src=x onerror=alert(1)> &amp; ]]> <!--',
    "</details></pre></style></title><iframe>",
    "[bold red]x[/] [/nothing] [link=https://example.invalid]y[/link] :smile:",
    "@someone #12 GH-3 www.example.invalid a@example.invalid ![x](y) [a]: b",
    "# a | b \\| *c* _d_ __init__ ~~e~~ $f$ `g` `` `@h``@i` \\",
    "1. list",
    "- list",
    "> quote",
    "---",
]
HOSTILE = [
    *PRINTABLE,
    "a\n```\n# heading\n````\n<iframe>\r<iframe>\n\n    @someone",
    "\x1b[2J\x1b]0;title\x07\x9b31m\x00\x08\x0c\u202e\u2028\uffff",
]
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\u2028\uffff]")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
every_field = pytest.mark.parametrize("seed", range(8))


def hostile(seed):
    return arbitrary(seed, HOSTILE, sizes=(2,), nulls=seed % 2)


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes = [], set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}


@every_field
@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_gets_through(format, seed):
    assert not CONTROLS.search(rendered(hostile(seed), format))


@every_field
def test_html_gains_no_element_and_makes_no_request(seed):
    page = Tags(render(hostile(seed), "html"))
    assert not {"script", "img", "iframe", "a", "link"} & set(page.tags)
    assert not {"src", "href", "onerror", "style"} & page.attributes
    assert page.tags.count("style") == 1


@every_field
def test_markdown_gains_no_markup_and_mentions_nobody(seed):
    tokens = MARKDOWN.parse(render(hostile(seed), "markdown"))
    inline = [child for token in tokens for child in token.children or []]
    assert {token.type for token in inline} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert not [
        token
        for token in inline
        if token.type == "text" and re.search(r"@|#\d|://|www\.", token.content)
    ]
    assert not [token for token in tokens if token.tag in ("h1", "blockquote", "ol", "hr")]
    folds = "".join(token.content for token in tokens if token.type == "html_block")
    assert re.fullmatch(r"(<details><summary>[\w ,]+</summary>\n</details>\n)+", folds)


@pytest.mark.parametrize("text", PRINTABLE)
def test_markdown_shows_the_text_that_was_given(text):
    for source in (markdown.escaped(text), f"| h |\n|---|\n| {markdown.escaped(text)} |"):
        inline = [token for token in MARKDOWN.parse(source) if token.type == "inline"][-1]
        assert "".join(child.content for child in inline.children).replace("`", "") == text.replace(
            "`", ""
        )


@every_field
def test_junit_stays_well_formed(seed):
    root = ElementTree.fromstring(render(hostile(seed), "junit").encode())
    assert int(root.get("tests")) == len(root.findall("testsuite/testcase"))


def test_the_terminal_shows_markup_as_typed():
    assert PRINTABLE[2] in shown(report(finding(evidence=[PRINTABLE[2]])))


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_name_that_is_not_utf8_can_be_written(format):
    assert b"udcff" in rendered(report(finding(title="lib\udcff.so")), format).encode()


@pytest.mark.parametrize("seed", range(60))
def test_odd_but_valid_reports_render(seed):
    odd = arbitrary(seed, ["", " ", "\n", "x", "中 é"])
    assert f"Exit {odd.exit_code()}" in shown(odd, 60, "ascii")
    assert f"Exit {odd.exit_code()}" in render(odd, "markdown")
    assert render(odd, "html").endswith("</html>\n")
    assert ElementTree.fromstring(render(odd, "junit").encode()).findall("testsuite/testcase")
