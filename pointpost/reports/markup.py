"""Markdown, formulas and source code as HTML that needs no script and no network."""

import html
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from pointpost.common.errors import InputError
from pointpost.reports.mathml import mathml

HYPHEN_FOR_MINUS = re.compile(r"(?<=[\s(\[=])-(?=\d)")
JOINED = ("text_special", "code_inline", "math_inline", "strong_close", "em_close")
DISPLAYED = re.compile(r"```.*?```|(\$\$(?:(?!\n\s*\n).)*?\$\$)", re.DOTALL)
# In prose: a $$, a command that is no part of a Windows path, or any command after a $.
STRAY_LATEX = re.compile(r"\$\$|(?<![\w:.\\])\\[a-zA-Z]{2}|\$.*\\[a-z]{2}")
PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def plain(text: object) -> str:
    """Markdown that shows `text` as it is, on one line."""
    return PUNCTUATION.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def block(markdown: str) -> str:
    """Paragraphs, lists and display formulas."""
    return str(_parser().render(DISPLAYED.sub(_on_one_line, markdown)))


def inline(markdown: str) -> str:
    """One run of text, with no paragraph around it."""
    return str(_parser().renderInline(markdown))


def words(markdown: str) -> str:
    """One run of text without its markup."""
    return html.unescape(re.sub("<[^>]*>", "", inline(markdown)))


def coloured(source: str, language: str) -> str:
    """Source code in spans that `page.css` colours. An unknown language stays plain."""
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return html.escape(source)
    return str(highlight(source, lexer, HtmlFormatter(nowrap=True)))


def _on_one_line(found: re.Match[str]) -> str:
    """A formula's second line may start with a minus, which Markdown would take for a list."""
    return found[0].replace("\n", " ") if found[1] else found[0]


def _formula(latex: str, options: Mapping[str, Any]) -> str:
    return mathml(latex, displayed=options["display_mode"])


def _refuse_stray_latex(state: StateCore) -> None:
    for token in state.tokens:
        if STRAY_LATEX.search("".join(map(_unescaped, token.children or []))):
            raise InputError(
                f"The text {token.content!r} has LaTeX outside a formula. Close each $ and $$, "
                "and leave no space just inside a single $."
            )


def _unescaped(token: Token) -> str:
    """Prose as it was typed. Code, formulas and what was escaped leave a gap."""
    is_backslash = token.type == "text_special" and token.content == token.markup
    return token.content if token.type == "text" or is_backslash else " "


def _minus_signs(state: StateCore) -> None:
    """Write negative numbers in prose as tables and axes do."""
    for token in state.tokens:
        for i, child in enumerate(children := token.children or []):
            if child.type == "text":
                # "$n$-1" and "`x`-1" hold a hyphen, so the start of a run counts only after a gap.
                before = "x" if i and children[i - 1].type in JOINED else " "
                child.content = HYPHEN_FOR_MINUS.sub("−", before + child.content)[1:]


@cache
def _parser() -> MarkdownIt:
    options = {"html": False, "highlight": lambda code, language, _: coloured(code, language)}
    parser = MarkdownIt("commonmark", options).enable("table")
    parser.disable("image")  # it would be fetched from outside the file
    parser.core.ruler.before("text_join", "minus", _minus_signs)  # what `plain` escaped is spared
    parser.core.ruler.before("text_join", "stray", _refuse_stray_latex)
    return parser.use(
        dollarmath_plugin,
        renderer=_formula,
        double_inline=True,
        allow_labels=False,
        allow_space=False,  # so that "$5 and $6" is not a formula
    )
