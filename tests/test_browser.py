"""Pages as a reader gets them: on a phone, in Chromium and in Firefox, and on paper."""

import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import pointpost as pp
from pointpost import reports
from pointpost.reports import style
from pointpost.reports.page_html import Link

PHONE = 390
LEGIBLE = 10  # pixels
ROWS = 14  # of a short table; several of these cannot all fall on one sheet
SUM = " + ".join(f"\\beta_{{{i}}} x_{{{i}}}" for i in range(14))

# What is cut or scrolls, and the size on screen of the smallest text in any picture.
SURVEY = """() => {
  document.querySelectorAll("details").forEach((fold) => (fold.open = true));
  dispatchEvent(new Event("resize"));
  const width = document.documentElement.clientWidth;
  const cut = [...document.querySelectorAll("main, main *")].filter((part) => {
    if (part.closest(".stacked thead")) return false;
    const box = part.getBoundingClientRect();
    const hides = getComputedStyle(part).overflowX !== "visible";
    return box.left < 0 || box.right > width || (hides && part.scrollWidth > part.clientWidth + 1);
  });
  const sizes = [...document.querySelectorAll("img:not([hidden])")].flatMap((image) => {
    const svg = atob(image.currentSrc.split(",")[1]);
    const scale = image.clientWidth / svg.match(/width="([\\d.]+)pt"/)[1];
    return [...svg.matchAll(/font-size: ([\\d.]+)px/g)].map((size) => size[1] * scale);
  });
  return {
    width: innerWidth,
    cut: cut.map((part) => part.outerHTML.slice(0, 80)),
    smallest: Math.min(...sizes),
  };
}"""

# The lines of each displayed formula, and the punctuation that is not on its formula's line.
SETTING = """() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const box = (part) => part.getBoundingClientRect();
  const level = (a, b) => box(a).top < box(b).bottom && box(b).top < box(a).bottom;
  const size = (part) => parseFloat(getComputedStyle(part).fontSize);
  const formulas = all("span.math math");
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  let stranded = 0;
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (text.parentElement.closest("math")) continue;
    for (const mark of text.data.matchAll(/[();]/g)) {
      const range = new Range();
      range.setStart(text, mark.index);
      range.setEnd(text, mark.index + 1);
      const [near, far] = mark[0] === "(" ? ["right", "left"] : ["left", "right"];
      const touches = (math) => Math.abs(box(range)[near] - box(math)[far]) < 2;
      if (!formulas.some((math) => level(math, range) && touches(math))) stranded += 1;
    }
  }
  const [letter, prime] = all("mi, mo", formulas[0]);
  return {
    lines: all("div.math").map((holder) => all("math", holder).map((line) => line.textContent)),
    primeSize: size(prime) / size(letter),
    stranded,
    valueIsBesideName: level(...all(".slider label > span, .slider output")),
  };
}"""


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"No {names[0]}")


def panels(power):
    figure, axes = style.figure(1, 3, sharey=True)
    for ax in axes:
        ax.plot(np.linspace(0, 1, 9) ** power)
    return figure


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A report, and after it all that a teacher might add."""
    references = ["reference-mle", "reference-map", "reference-posterior"]
    page = reports.page(pp.compare("normal", estimators=references).record)
    page.text(f"Inline ${SUM}$, alone $$y = {SUM}$$")
    page.text(f"$$\\begin{{aligned}} y &= {SUM} \\\\ &= 0 \\end{{aligned}}$$")
    page.text("|" + " a heading |" * 9 + "\n|" + "---|" * 9 + "\n|" + " 12345 |" * 9)
    page.code("total = " + "a_long_name + " * 12 + "1")
    with page.cell():
        print("a line of output that is far too long for the screen of a phone, " * 2, "x" * 80)
    page.folded("The algebra", "A folded step.")
    page.links = [Link("1. A long title " * 3, "a.html", "prev"), Link("Onward", "b.html", "next")]
    page.slider("Power", ((power, panels(power)) for power in (1, 2)))
    for k in range(6):
        cells = {f"column {j}": [f"t{k}r{i}c{j}" for i in range(ROWS)] for j in range(7)}
        page.table(pd.DataFrame(cells), f"Table {k}", folded=k % 2 == 1)
    page.exercise("First?", "An opened answer.").exercise("Second?", "A secret answer.")
    return page.save(tmp_path_factory.mktemp("pages") / "page.html")


@pytest.fixture
def tab(address):
    program = installed("chromium", "chromium-browser", "google-chrome")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        opened = driver.chromium.launch(executable_path=program).new_page()
        opened.set_viewport_size({"width": PHONE, "height": 800})
        opened.goto(address.as_uri())
        yield opened


def assert_whole(survey):
    assert (survey["width"], survey["cut"]) == (PHONE, [])
    assert survey["smallest"] >= LEGIBLE


def test_nothing_is_cut_on_a_phone_in_chromium(tab):
    assert_whole(tab.evaluate(SURVEY))


def in_firefox(address, survey, tmp_path):
    """Firefox needs no driver to take a screenshot, and `dump` writes to its standard output."""
    program = installed("firefox-esr", "firefox")
    (tmp_path / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
    script = f"<script>onload = () => dump(`SURVEY ${{JSON.stringify(({survey})())}}\\n`)</script>"
    page = tmp_path / "page.html"
    page.write_text(address.read_text("utf-8").replace("</body>", f"{script}</body>"), "utf-8")
    command = [program, "--headless", "--no-remote", "--profile", tmp_path]
    command += [f"--window-size={PHONE},800", "--screenshot", tmp_path / "page.png", page.as_uri()]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(re.search("SURVEY (.*)", output)[1])


def test_nothing_is_cut_on_a_phone_in_firefox(address, tmp_path):
    assert_whole(in_firefox(address, SURVEY, tmp_path))


@pytest.fixture(scope="module")
def formulas(tmp_path_factory):
    page = reports.Page("Formulas").text("$f''$")
    page.text(r"$$A = a + b + c + d + e \qquad B = a + b + c + d + e$$")
    page.text(r"$$a + b + c + d + e + f = a + b + c + d + e + f$$")
    page.text("$$y = " + " + ".join([r"k \log(1 - x - z)"] * 5) + "$$")
    page.text(rf"$$\exp\left({SUM}\right)$$")
    page.text(" ".join(f"{'i' * (i % 7)} ($x + {i}$), **$y$**;" for i in range(60)))
    page.text(f"A long one (${SUM}$).")
    page.slider("The number of tosses so far", [("n = 1,000", style.figure()[0])])
    return page.save(tmp_path_factory.mktemp("pages") / "formulas.html")


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_formulas_are_set_well_on_a_phone(browser, formulas, request, tmp_path):
    if browser == "firefox":
        seen = in_firefox(formulas, SETTING, tmp_path)
    else:
        tab = request.getfixturevalue("tab")
        tab.goto(formulas.as_uri())
        seen = tab.evaluate(SETTING)
    at_gap, at_relation, at_sums, in_brackets = seen["lines"]
    assert at_gap == ["A=a+b+c+d+e", "B=a+b+c+d+e"]
    assert at_relation == ["a+b+c+d+e+f", "=a+b+c+d+e+f"]
    assert len(at_sums) > 1
    assert all(line.endswith(")") for line in at_sums)
    assert len(in_brackets) > 1
    assert seen["primeSize"] == 1
    assert seen["stranded"] == 0
    assert seen["valueIsBesideName"]


def test_a_broken_formula_is_whole_again_in_a_wider_window(tab, formulas):
    tab.goto(formulas.as_uri())
    lines = tab.locator("div.math").first.locator("math")
    assert lines.count() == 2
    tab.set_viewport_size({"width": 1100, "height": 800})
    tab.evaluate("dispatchEvent(new Event('resize'))")
    assert lines.count() == 1


def test_a_print_has_whole_tables_and_only_the_opened_answers(tab, tmp_path):
    tab.locator(".exercise summary").first.click()
    tab.pdf(path=tmp_path / "page.pdf")
    text = subprocess.check_output([installed("pdftotext"), tmp_path / "page.pdf", "-"], text=True)
    for k in range(6):
        counts = [len(re.findall(rf"t{k}r\d+c\d", sheet)) for sheet in text.split("\f")]
        assert max(counts) == ROWS * 7
    assert "Mode shift" in text  # of the report's own folded table
    assert ("A folded step" in text, "Onward" in text) == (True, False)
    assert ("An opened answer" in text, "A secret answer" in text) == (True, False)
