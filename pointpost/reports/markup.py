"""Markdown, formulas and source code as HTML that needs no script and no network."""

import html
import re
from collections.abc import Mapping
from functools import cache
from typing import Any
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from pointpost.core.errors import InputError

PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def plain(text: object) -> str:
    """Markdown that shows `text` as it is, on one line."""
    return PUNCTUATION.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def block(markdown: str) -> str:
    """Paragraphs, lists and display formulas."""
    return str(_parser().render(markdown))


def inline(markdown: str) -> str:
    """One run of text, with no paragraph around it."""
    return str(_parser().renderInline(markdown))


def coloured(source: str, language: str) -> str:
    """Source code in spans that `page.css` colours. An unknown language stays plain."""
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return html.escape(source)
    return str(highlight(source, lexer, HtmlFormatter(nowrap=True)))


def _formula(latex: str, options: Mapping[str, Any]) -> str:
    display = "block" if options["display_mode"] else "inline"
    try:
        tree = convert_to_element(latex.replace("{aligned}", "{align*}"), display=display)
    except Exception as error:  # latex2mathml's errors share no base class
        raise InputError(f"The formula {latex!r} is not LaTeX that can be read.") from error
    # latex2mathml's own serialiser unescapes everything, so \text{<b>} would become markup.
    for element in tree.iter():
        element.text = element.text and html.unescape(element.text)
        if element.tag == "mi" and len(element.text or "") > 1:
            element.set("class", "function")  # log, exp: browsers leave no space around them
    del tree.attrib["xmlns"]
    return tostring(tree, encoding="unicode")


@cache
def _parser() -> MarkdownIt:
    options = {"html": False, "highlight": lambda code, language, _: coloured(code, language)}
    parser = MarkdownIt("commonmark", options).enable("table")
    parser.disable("image")  # it would be fetched from outside the file
    return parser.use(
        dollarmath_plugin,
        renderer=_formula,
        double_inline=True,
        allow_labels=False,
        allow_space=False,  # so that "$5 and $6" is not a formula
    )
