"""LaTeX as MathML that every browser draws as TeX would, or an error.

latex2mathml accepts almost anything, and browsers draw only MathML Core. So the LaTeX is checked
before it is converted, and each element is mended or refused afterwards.
"""

import html
import re
import unicodedata
from xml.etree.ElementTree import Element, tostring

from latex2mathml.commands import LOCAL_FONTS, MATH_NON_FONT_COMMANDS
from latex2mathml.converter import convert_to_element
from latex2mathml.symbols_parser import convert_symbol

from pointpost.common.errors import InputError

TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.", re.DOTALL)
ENVIRONMENT = re.compile(r"\\begin\s*\{(.*?)\}")
OPERATOR_NAME = re.compile(r"(\\operatorname\*?\s*\{)([^{}]*)")
NAME_SPACE = "*"  # the one sign that latex2mathml keeps in an operator's name

ENVIRONMENTS = re.compile(r"aligned|align\*?|split|cases|array|([pbBvV]|small)?matrix")
# latex2mathml takes these, and then drops or misplaces something, or lets markup through.
UNSUPPORTED = re.compile(r"\\(tag|href|style|class|unicode|genfrac|sideset|eqalignno|h(dash)?line)")
# Each pair is something that latex2mathml misreads, and a way to say it that it reads well.
REWORDINGS = [
    (r"\{aligned\}", "{align*}"),
    (r"\\\\\[[-\d. ]+[a-z]{2}\]", r"\\\\"),  # extra space between rows
    (r"\\mathrm\{", r"\\mathrm{ "),  # or a single letter stays italic
    (r":=", r"\\coloneqq "),
    (r"\\not\s*=", r"\\neq "),
]

CHILDREN = {"msub": 2, "msup": 2, "munder": 2, "mover": 2, "mfrac": 2, "mroot": 2}
CHILDREN |= {"msubsup": 3, "munderover": 3}
WITH_LIMITS = {"msub": "munder", "msubsup": "munderover"}
RULES = {"mover": "overline", "munder": "underline"}
TAKE_LIMITS = ("max", "min", "sup", "inf", "lim", "∑", "∏")
OPERATORS = frozenset("±∓×·−≤≥≈≠∝∼→←⟂⟺⟹⟸⟶⟵:;")  # which latex2mathml takes for letters
ANGLES = {"<": "⟨", ">": "⟩"}
OLDER_ALPHABETS = {"FRAKTUR": "BLACK-LETTER"}  # the Unicode names of ℌ and its like


class UnreadableError(Exception):
    """What is wrong with a formula, as the end of a sentence about it."""


def mathml(latex: str, displayed: bool) -> str:
    """One `<math>` element."""
    try:
        _check(latex)
        tree = _converted(latex, displayed)
        for element in reversed(list(tree.iter())):  # children before their parents
            _mend_text(element)
            _mend_symbol(element)
            _mend_font(element)
            _mend_structure(element, limits=r"\nolimits" not in latex)
    except UnreadableError as error:
        raise InputError(f"The formula {latex!r} {error}.") from None
    del tree.attrib["xmlns"]
    # latex2mathml's own serialiser unescapes everything, so \text{<b>} would become markup.
    return tostring(tree, encoding="unicode")


def _check(latex: str) -> None:
    for name in ENVIRONMENT.findall(latex):
        if not ENVIRONMENTS.fullmatch(name):
            raise UnreadableError(f"has an unknown environment, {name}")
    depth = 0
    for token in TOKEN.findall(latex):
        depth += {"{": 1, "}": -1}.get(token, 0)
        if depth < 0:
            break
        if token in ("%", "$"):
            raise UnreadableError(f"has a bare {token}. For the sign itself, write \\{token}")
        if token in ("\a", "\b", "\f", "\v"):
            raise UnreadableError('has a control character. Write it in a raw string, r"…"')
        if UNSUPPORTED.fullmatch(token):
            raise UnreadableError(f"has {token}, which a page cannot show")
        if token.startswith(r"\math") and token not in (*LOCAL_FONTS, *MATH_NON_FONT_COMMANDS):
            raise UnreadableError(f"has an unknown command, {token}")
    if depth:
        raise UnreadableError("has unbalanced braces")


def _converted(latex: str, displayed: bool) -> Element:
    for misread, reworded in REWORDINGS:
        latex = re.sub(misread, reworded, latex)
    latex = OPERATOR_NAME.sub(_operator_name, latex)
    try:
        return convert_to_element(latex, display="block" if displayed else "inline")
    except Exception as error:  # latex2mathml's errors share no base class
        raise UnreadableError("is not LaTeX that can be read") from error


def _operator_name(found: re.Match[str]) -> str:
    if not re.fullmatch(r"([a-zA-Z ]|\\[,; ])+", found[2]):
        raise UnreadableError(r"has more than letters in an \operatorname. Use \mathrm")
    return found[1] + re.sub(r"\\[,; ]", NAME_SPACE, found[2])


def _mend_text(element: Element) -> None:
    """Turn what is left of LaTeX in an element's text into characters."""
    text = element.text or ""
    if element.tag == "mtext":
        if re.search(r"\\[^%&_#$]|\{", text):
            raise UnreadableError(r"has a command or a brace inside \text")
        text = text.replace("\\", "")
    elif text == "&":
        raise UnreadableError("has an & outside an environment such as aligned")
    elif text == r"\arg":
        text = "arg"
    elif text.startswith("\\"):
        symbol = convert_symbol(text)  # as after \big
        if symbol is None:
            raise UnreadableError(f"has an unknown command, {text}")
        text = chr(int(symbol, 16))
    elif element.tag == "mn" and re.search("[a-z]", text):
        raise UnreadableError(rf"has {text}, which reads as a length. Put \, after the number")
    elif element.tag == "mo" and len(text) > 1:
        text = text.replace(NAME_SPACE, "\N{THIN SPACE}")
    element.text = html.unescape(text)


def _mend_symbol(element: Element) -> None:
    """Space a symbol as TeX would, where latex2mathml and the browser do not."""
    text = element.text or ""
    if element.tag not in ("mi", "mo"):
        return
    if text == "~":
        element.tag, element.text = "mo", "∼"
    elif text in OPERATORS:
        element.tag = "mo"
    elif text in ANGLES and ("fence" in element.attrib or "minsize" in element.attrib):
        element.text = ANGLES[text]
    elif text in ("|", "‖"):
        element.attrib.update(lspace="0", rspace="0")
    elif element.tag == "mi" and len(text) > 1:
        element.set("class", "function")  # log, exp
    elif text[:2].isalpha() and len(text) > 1:  # max, Var
        element.attrib.update(lspace="0.08em", rspace="0.15em")


def _mend_font(element: Element) -> None:
    """Chromium ignores `mathvariant`, so use Unicode's own bold, script and other alphabets."""
    font, text = element.get("mathvariant", "normal"), element.text or ""
    if font in ("normal", "italic") or element.tag not in ("mi", "mn") or not text.isalnum():
        return
    try:
        element.text = "".join(_in_font(character, font) for character in text)
    except KeyError:
        if not font.startswith("bold"):  # which page.css can do for any character
            raise UnreadableError(f"has {text} in a {font} font, which lacks it") from None
    else:
        del element.attrib["mathvariant"]


def _in_font(character: str, font: str) -> str:
    alphabet = font.upper().replace("-ITALIC", " ITALIC").replace("BOLD-", "BOLD ")
    letter = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(character))
    try:
        return unicodedata.lookup(f"MATHEMATICAL {alphabet} {letter}")
    except KeyError:  # a few, such as ℝ, were in Unicode before their alphabets
        return unicodedata.lookup(f"{OLDER_ALPHABETS.get(alphabet, alphabet)} {letter}")


def _mend_structure(element: Element, limits: bool) -> None:
    if "linebreak" in element.attrib:
        raise UnreadableError(r"has \\ outside an environment such as aligned")
    if "columnlines" in element.attrib:
        raise UnreadableError("has lines between columns, which a page cannot show")
    if element.tag == "menclose":
        if element.attrib.pop("notation", None) != "box":
            raise UnreadableError("strikes something out, which a page cannot show")
        element.tag = "mrow"
        element.set("class", "boxed")
    if element.tag == "mo" and len(element):  # from \mathop
        element.tag = "mrow"
    if element.tag in RULES and element[-1].text == "―":  # which most fonts cannot stretch
        element.attrib = {"class": RULES[element.tag]}
        element.tag = "mrow"
        del element[-1]
    if element.tag in CHILDREN:
        _mend_arguments(element)
    if limits and element.tag in WITH_LIMITS:
        base = element[0]
        if base.tag == "mo" and (base.text in TAKE_LIMITS or base.get("movablelimits") == "true"):
            element.tag = WITH_LIMITS[element.tag]
            base.set("movablelimits", "true")


def _mend_arguments(element: Element) -> None:
    """A matrix or a binomial with a power arrives as three parts, where one is expected."""
    extra = len(element) - CHILDREN[element.tag]
    if extra == 2 and element[0].tag == element[2].tag == "mo":
        base = Element("mrow")
        base.extend(element[:3])
        element[:3] = [base]
    elif extra:
        raise UnreadableError("lacks an argument, or the braces around one")
