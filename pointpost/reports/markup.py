"""Markdown, formulas and source code as HTML that needs no script and no network."""

import html
import re
from collections.abc import Mapping
from functools import cache
from inspect import cleandoc
from textwrap import dedent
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
# Code, an escaped sign, or what was meant as a formula, even if Markdown would not read it so.
MEANT_AS_FORMULA = re.compile(
    r"(`+).*?\1|\\[$`]|(?P<formula>\$\$.*?\$\$|\$(?:(?!\n\s*\n)[^$`])+\$(?!\d))", re.DOTALL
)
# A formula may run over lines, so a line break counts only before the rest of a command.
CONTROL = re.compile(r"([\x00-\t\v\f\x0e-\x1f]|\r(?!\n)|\n(?=(abla|eq|otin|ot)(?![a-z])))[a-zA-Z]*")
SHORT_COMMAND = re.compile(r"\n[eu](?![a-zA-Z])")  # \ne and \nu; a displayed line may start so
ESCAPES = {"\a": r"\a", "\b": r"\b", "\f": r"\f", "\v": r"\v"}  # which `repr` writes as numbers
INLINE_FORMULA = re.compile(
    r'(?P<before>(?:[(\[“‘]|&quot;){0,3})<span class="math inline">(?P<formula><math.*?</math>)'
    r"</span>(?P<closed>(?:</strong>|</em>|</a>)*)(?P<after>(?:&\w+;|[^\s<&]){0,12})"
)


def plain(text: object) -> str:
    """Markdown that shows `text` as it is, on one line."""
    return PUNCTUATION.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def cleaned(markdown: str) -> str:
    """Without a triple-quoted string's indentation. That loses tabs, so they are checked first."""
    _refuse_control_characters(markdown)
    return cleandoc(markdown)


def block(markdown: str) -> str:
    """Paragraphs, lists and display formulas."""
    _refuse_control_characters(markdown)
    return _with_punctuation(_parser().render(DISPLAYED.sub(_on_one_line, markdown)))


def inline(markdown: str) -> str:
    """One run of text, with no paragraph around it."""
    _refuse_control_characters(markdown)
    return _with_punctuation(_parser().renderInline(markdown))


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


def _refuse_control_characters(markdown: str) -> None:
    r"""Outside a raw string, Python turns the start of \theta, \rho or \nu into one."""
    first, line_break, rest = markdown.partition("\n")
    for found in MEANT_AS_FORMULA.finditer(first + line_break + dedent(rest)):
        formula = found["formula"] or ""
        control = CONTROL.search(formula)
        if not control and not formula.startswith("$$"):
            control = SHORT_COMMAND.search(formula)
        if control:
            character, letters = control[0][0], control[0][1:]
            escape = ESCAPES.get(character, repr(character)[1:-1])
            raise InputError(
                f"The formula {formula!r} has a control character: Python reads the {escape} of "
                f'{escape}{letters} as one. Write the text in a raw string, r"…".'
            )


def _with_punctuation(rendered: str) -> str:
    """A line may break on either side of a formula, so what touches one goes into its span."""
    joined = r'<span class="math inline">\g<before>\g<formula>\g<after></span>\g<closed>'
    return INLINE_FORMULA.sub(joined, rendered)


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
