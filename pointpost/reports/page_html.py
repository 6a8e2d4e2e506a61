"""The HTML of a page's parts, and the document around them."""

import html
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import NamedTuple

from pointpost.reports import markup, pictures
from pointpost.reports.cells import Cell

# The policy makes the browser itself refuse anything from outside the file.
DOCUMENT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{css}</style>
</head>
<body><main>
{body}
</main><script>{script}</script></body>
</html>
"""


class Link(NamedTuple):
    """A way from a page to another file. `relation` is "prev", "next" or empty."""

    text: str
    address: str
    relation: str = ""


class Frame(NamedTuple):
    """One position of a slider."""

    value: str
    picture: bytes
    narrow: bytes | None


def document(title: str, blocks: Iterable[str]) -> str:
    body = "\n".join(filter(None, blocks))
    return DOCUMENT.format(
        title=html.escape(title), css=_asset("css"), body=body, script=_asset("js")
    )


def header(title: str, asked: str | None) -> str:
    return f"<header><h1>{html.escape(title)}</h1>{question(asked)}</header>"


def navigation(links: Sequence[Link]) -> str:
    anchors = ""
    for text, address, relation in links:
        rel = f' rel="{html.escape(relation)}"' if relation else ""
        download = " download" if address.endswith(".ipynb") else ""
        anchors += f'<a{rel} href="{html.escape(address)}"{download}>{html.escape(text)}</a>'
    return f'<nav class="site" aria-label="Pages">{anchors}</nav>' if links else ""


def contents(sections: Sequence[str]) -> str:
    links = "".join(f'<a href="#section-{i}">{name}</a>' for i, name in enumerate(sections, 1))
    return f'<nav aria-label="Sections">{links}</nav>'


def anchor(term: str) -> str:
    """The id of a term's definition."""
    return "term-" + re.sub(r"\W+", "-", term.lower()).strip("-")


def prose(markdown: str) -> str:
    return markup.block(markup.cleaned(markdown))


def question(markdown: str | None) -> str:
    return f'<p class="question">{markup.inline(markdown)}</p>' if markdown else ""


def caption(markdown: str) -> str:
    return f"<figcaption>{markup.inline(markup.cleaned(markdown))}</figcaption>" if markdown else ""


def description(markdown: str) -> str:
    """The words of a caption, for a screen reader."""
    return markup.words(markup.cleaned(markdown))


def verdicts(rows: Iterable[tuple[str, str, str]]) -> str:
    items = "".join(
        f'<li data-verdict="{html.escape(verdict)}"><strong>{markup.inline(asked)}</strong> '
        f"<b>{html.escape(verdict)}</b> <span>{markup.inline(reason)}</span></li>"
        for asked, verdict, reason in rows
    )
    return f'<ul class="verdicts">{items}</ul>'


def code(source: str, language: str) -> str:
    return f'<pre tabindex="0"><code>{_lines(markup.coloured(source, language))}</code></pre>'


def cell(ran: Cell) -> str:
    printed = f'<pre class="printed"><samp>{_lines(html.escape(ran.printed))}</samp></pre>'
    return f'<div class="cell">{code(ran.source, "python")}{printed if ran.printed else ""}</div>'


def slider(label: str, frames: Sequence[Frame], start: int, words: str) -> str:
    images = "".join(
        pictures.image(
            picture,
            f"{description(label)}: {value}",
            f'data-value="{html.escape(value)}"{"" if i == start else " hidden"}',
            narrow,
        )
        for i, (value, picture, narrow) in enumerate(frames)
    )
    shown = html.escape(frames[start].value)
    return (
        f'<figure class="slider"><div class="picture">{images}</div><label>'
        f"<span>{markup.inline(label)}</span>"
        f'<input type="range" min="0" max="{len(frames) - 1}" value="{start}" '
        f'autocomplete="off" aria-valuetext="{shown}"><output>{shown}</output>'
        f"</label>{caption(words)}</figure>"
    )


def _lines(listing: str) -> str:
    """Each line with its indentation, so that page.css can wrap it to the right of that."""
    lines = []
    for line in listing.removesuffix("\n").split("\n"):
        text = re.sub("<[^>]*>", "", line)
        indent = len(text) - len(text.lstrip(" "))
        lines.append(f'<span class="line" style="--indent:{indent}ch">{line}\n</span>')
    return "".join(lines)


def _asset(kind: str) -> str:
    return (files("pointpost.reports") / f"page.{kind}").read_text(encoding="utf-8")
