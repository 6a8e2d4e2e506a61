"""LaTeX as MathML that every browser draws as TeX would, or an error.

latex2mathml accepts almost anything, and browsers draw only MathML Core. So the LaTeX is checked
before it is converted, and each element is mended or refused afterwards.
"""

import html
import re
import unicodedata
from itertools import takewhile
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
    (r"(?<=\d)\{,\}(?=\d)", r"\\text{,}"),  # 1{,}000, with no space after the comma
    (r":=", r"\\coloneqq "),
    (r"\\not\s*=", r"\\neq "),
]

CHILDREN = {"msub": 2, "msup": 2, "munder": 2, "mover": 2, "mfrac": 2, "mroot": 2}
CHILDREN |= {"msubsup": 3, "munderover": 3}
WITH_LIMITS = {"msub": "munder", "msubsup": "munderover"}
RULES = {"mover": "overline", "munder": "underline"}
TAKE_LIMITS = ("max", "min", "sup", "inf", "lim", "∑", "∏")
OPERATORS = frozenset("±∓×·−≤≥≈≠∝∼→←⟂⟺⟹⟸⟶⟵:;")  # which latex2mathml takes for letters
PRIMES = frozenset("′″‴⁗")
UNSPACED = frozenset("|‖/∂∇")
UPRIGHT = frozenset("ΓΔΘΛΞΠΣΥΦΨΩ")
OPENING = frozenset("([{⟨⌊⌈")
CLOSING = frozenset(")]}⟩⌋⌉")
ENDS_A_TERM = CLOSING | PRIMES | frozenset("|‖!…⋯⊤%∞")
SCRIPTED = ("msub", "msup", "msubsup", "munder", "mover", "munderover")
THIN = "0.167em"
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
            _mend_spaces(element)
            _mend_primes(element)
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
    elif text == "*":  # the keyboard's is small and raised already
        element.text = "∗"
    elif text in UPRIGHT and "mathvariant" not in element.attrib:
        element.set("mathvariant", "normal")
    elif text in OPERATORS:
        element.tag = "mo"
    elif text in ANGLES and ("fence" in element.attrib or "minsize" in element.attrib):
        element.text = ANGLES[text]
    elif text in UNSPACED:
        element.attrib.update(lspace="0", rspace="0")
    elif _is_function(element):
        element.tag = "mo"
        element.attrib.update(lspace="0", rspace="0")  # until its neighbours are known


def _is_function(element: Element) -> bool:
    """Whether this is a name such as log, max or Var."""
    text = element.text or ""
    return element.tag in ("mi", "mo") and len(text) > 1 and text[:2].isalpha()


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


def _mend_spaces(element: Element) -> None:
    """The spaces that depend on a symbol's neighbours, which browsers do not look at."""
    if element.tag in SCRIPTED:  # TeX sets i=1 tight in a script
        for script in element[1:]:
            for operator in script.iter("mo"):
                if not _is_function(operator):
                    operator.attrib.update(lspace="0", rspace="0")
    if element.tag not in ("mrow", "mtd", "mstyle", "msqrt"):
        return
    terms = [_nucleus(term) for term in element]
    for i, term in enumerate(terms):
        before = [other for other in terms[:i] if other.tag != "mspace"]
        follows_term = bool(before) and _ends_a_term(before)
        if term.text in ("−", "+", "±", "∓") and term.tag == "mo" and not follows_term:
            term.attrib.update(form="prefix", lspace="0", rspace="0")
        elif _is_function(term):
            if follows_term:
                term.set("lspace", THIN)
            has_limits = element[i] is not term and term.get("movablelimits") == "true"
            if i + 1 < len(terms) and (has_limits or terms[i + 1].text not in OPENING):
                term.set("rspace", THIN)


def _nucleus(term: Element) -> Element:
    """A term without its scripts."""
    return _nucleus(term[0]) if term.tag in SCRIPTED else term


def _ends_a_term(symbols: list[Element]) -> bool:
    last = symbols[-1]
    if last.text in ("|", "‖"):  # the first of each pair opens
        return sum(symbol.text == last.text for symbol in symbols) % 2 == 0
    return last.tag != "mo" or last.text in ENDS_A_TERM


def _mend_primes(element: Element) -> None:
    """A font's prime is small and raised already. As a superscript it would be so twice over."""
    if element.tag not in ("msup", "msubsup"):
        return
    base, *scripts = element
    raised = list(scripts[-1]) if scripts[-1].tag == "mrow" else [scripts[-1]]
    primes = list(takewhile(lambda symbol: symbol.text in PRIMES, raised))
    if not primes:
        return
    if any(part.get("fence") == "true" or "minsize" in part.attrib for part in base.iter()):
        for prime in primes:  # only a superscript rises to the top of a tall bracket
            prime.set("class", "prime raised")
        return
    for prime in primes:
        prime.tag, prime.attrib = "mo", {"class": "prime", "lspace": "0.05em", "rspace": "0"}
    primed, power = Element("mrow"), Element("mrow")
    primed.extend([base, *primes])
    power.extend(raised[len(primes) :])
    if len(power):
        element[:] = [primed, *scripts[:-1], power]
    elif element.tag == "msubsup":
        element.tag, element[:] = "msub", [primed, scripts[0]]
    else:
        element.tag, element[:] = "mrow", list(primed)


def _mend_arguments(element: Element) -> None:
    """A matrix or a binomial with a power arrives as three parts, where one is expected."""
    extra = len(element) - CHILDREN[element.tag]
    if extra == 2 and element[0].tag == element[2].tag == "mo":
        base = Element("mrow")
        base.extend(element[:3])
        element[:3] = [base]
    elif extra:
        raise UnreadableError("lacks an argument, or the braces around one")
