"""The public Page and the style of its figures."""

import base64
import html
import io
import json
import re
import runpy
import shutil
import warnings
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

from pointpost.common import digits
from pointpost.common.errors import InputError
from pointpost.estimators import REGISTRY
from pointpost.reports import pictures, stacking, style
from pointpost.reports.page import Page

NAMES = ["<script>alert(1)</script> $x_{", "_a*b* $1 and $2", "[a](b) `c` &amp; \\", "身長 قد"]


def line(power=1, name="x"):
    figure, ax = style.figure()
    x = np.linspace(0, 1, 20)
    ax.plot(x, x**power, label=style.literal(name), **style.style("map"))
    ax.set_title(style.literal(name))
    ax.legend()
    return figure


def body(page):
    return page.html().split("<main>")[1].split("</main>")[0]


def test_the_finding_comes_first_though_it_is_given_last():
    page = Page("Title", "Why?").section("Working").text("Some steps.").finding("It **holds**.")
    text = body(page)
    assert text.index("Why?") < text.index("<strong>holds</strong>") < text.index("Working")
    assert (page.title, page.question, page.finding_text) == ("Title", "Why?", "It **holds**.")


def test_formulas_become_mathml_and_prices_do_not():
    text = body(Page("t").text("It costs $5 or $6, and $\\theta$ is\n\n$$\\frac{k}{n}$$"))
    assert "$5 or $6" in text
    assert '<math display="inline"><mrow><mi>θ</mi>' in text
    assert '<math display="block"><mrow><mfrac>' in text


def test_aligned_formulas_are_set_in_rows():
    text = body(Page("t").text(r"$$\begin{aligned} a &= 1 \\ b &= 2 \end{aligned}$$"))
    assert text.count("<mtr>") == 2


def test_a_formula_s_second_line_may_start_with_a_minus():
    text = Page("T").text("So\n$$a\n- b$$").html()
    assert ("<math" in text, "<li>" in text) == (True, False)


def test_a_command_is_set_or_refused_and_never_shown_raw():
    assert "\\arg" not in Page("T").text(r"$\arg\min_w x \sim y$").html()
    with pytest.raises(InputError, match="unknown command"):
        Page("T").text(r"$\thetta$")


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (
            r"\operatorname*{arg\,max}_x f",
            "<munder><mo>arg\N{THIN SPACE}max</mo><mi>x</mi></munder>",
        ),
        (r"\lim_n x", "<munder><mo>lim</mo>"),
        (r"\sum\nolimits_i x", "<msub><mo>∑</mo>"),
        (r"\mathbb E \mathbb{1} \mathbb R", "<mi>𝔼</mi><mrow><mn>𝟙</mn></mrow><mi>ℝ</mi>"),
        (r"\mathcal L \boldsymbol\theta \mathbf x", "<mi>ℒ</mi><mi>𝜽</mi><mi>𝐱</mi>"),
        (r"\mathrm{d}x", '<mi mathvariant="normal">d</mi>'),
        (r"\binom{n}{k}^2", "<mo>)</mo></mrow><mn>2</mn></msup>"),
        (r"\begin{pmatrix} a \end{pmatrix}^2", "<msup><mrow><mo>(</mo><mtable>"),
        (r"\begin{cases} a \\[4pt] b \end{cases}", "<mtd><mi>b</mi></mtd>"),
        (r"\big\{ x \Big\rangle", "<mo>{</mo><mi>x</mi><mo>⟩</mo>"),
        (r"\overline{xy} := z", "<mi>y</mi></mrow></mrow><mo>≔</mo>"),
        (r"\left< x \right>", "<mo>⟨</mo>"),
        (r"a \not= b \pm c", "<mo>≠</mo><mi>b</mi><mo>±</mo>"),
        (r"\ell''(x)", "<mrow><mi>ℓ</mi><mo>″</mo></mrow>"),
        (r"f^{\prime}", "<mrow><mi>f</mi><mo>′</mo></mrow>"),
        (r"x_i'", "<msub><mrow><mi>x</mi><mo>′</mo></mrow><mi>i</mi></msub>"),
        (r"f'^2", "<msup><mrow><mi>f</mi><mo>′</mo></mrow><mrow><mn>2</mn></mrow></msup>"),
        (r"\Gamma^*", '<mi mathvariant="normal">Γ</mi><mo>∗</mo>'),
        (r"1{,}000", "<mn>1</mn><mtext>,</mtext><mn>000</mn>"),
        (r"\text{5\%}", "<mtext>5%</mtext>"),
    ],
)
def test_what_latex2mathml_would_mangle_is_set_right(latex, expected):
    text = body(Page("t").text(f"$${latex}$$"))
    assert expected in re.sub(r' (?!mathvariant)\w+="[^"]*"', "", text)


@pytest.mark.parametrize(
    ("markdown", "message"),
    [
        (r"$$x \tag{1}$$", "cannot show"),
        (r"$\href{a}{b}$", "cannot show"),
        (r"$\cancel{x}$", "cannot show"),
        (r"$\begin{array}{c|c} a & b \end{array}$", "cannot show"),
        (r"$\begin{gather} a \end{gather}$", "unknown environment, gather"),
        (r"$\begin{cases} a$", "not LaTeX"),
        (r"$\mathfoo{x}$", "unknown command"),
        (r"$\big\foo x$", "unknown command"),
        (r"$\operatorname{log1p} x$", "more than letters"),
        (r"$\frac{a}{b$", "unbalanced"),
        (r"$a}{b$", "unbalanced"),
        (r"$\frac{a}$", "lacks an argument"),
        (r"$95% + x$", "bare %"),
        (r"$a \\ b$", "outside an environment"),
        (r"$a &= b$", "outside an environment"),
        (r"$\text{a \theta}$", "inside"),
        (r"$\mathcal{1}$", "lacks it"),
        (r"$2 pt$", "length"),
        ("$x + \beta$", "raw string"),
        ("So $$x = 1", "outside a formula"),
        ("$$\nx = 1\n\nSo", "outside a formula"),
        (r"So $x + \theta $ is", "outside a formula"),
        (r"So \(\theta\) is", "outside a formula"),
    ],
)
def test_a_formula_that_would_come_out_wrong_is_refused(markdown, message):
    with pytest.raises(InputError, match=message):
        Page("t").text(markdown)


@pytest.mark.parametrize(
    ("latex", "symbol", "spaces"),
    [
        ("x = -1", "−", ("0", "0")),
        ("|-a|", "−", ("0", "0")),
        ("|a| - b", "−", (None, None)),
        ("f' - b", "−", (None, None)),
        ("k/n", "/", ("0", "0")),
        (r"\sum_{i=1} x", "=", ("0", "0")),
        (r"k \log x", "log", ("0.167em", "0.167em")),
        (r"\log(x)", "log", ("0", "0")),
    ],
)
def test_symbols_are_spaced_as_in_tex(latex, symbol, spaces):
    formula = re.search("<math.*</math>", body(Page("t").text(f"${latex}$")))[0]
    (found,) = (mo for mo in ElementTree.fromstring(formula).iter("mo") if mo.text == symbol)
    assert (found.get("lspace"), found.get("rspace")) == spaces


@pytest.mark.parametrize(
    ("markdown", "command"),
    [
        ("So $\theta$ is", "theta"),
        ("$$a \times b$$", "times"),
        ("Then\n    $$\n    \theta\n    $$", "theta"),
        ("$\rho$", "rho"),
        ("$\alpha$", "alpha"),
        ("$\frac12$", "frac"),
        ("$\nu$", "nu"),
        ("$$a \neq b$$", "neq"),
    ],
)
@pytest.mark.parametrize("method", ["text", "section", "finding"])
def test_a_formula_outside_a_raw_string_is_refused(markdown, command, method):
    with pytest.raises(InputError, match=rf"control character.* \\{command} .*raw string"):
        getattr(Page("t"), method)(markdown)


def test_tabs_may_indent_and_may_stand_outside_formulas():
    page = Page("t").text("$a$\t$b$ `$\t$` $5\tor $6").text("So\n\t$$\n\te^x\n\t$$")
    assert body(page).count("<math") == 3


def test_latex_may_be_spoken_of_and_text_may_follow_a_formula():
    name = Page.plain(r"$$ \alpha")
    text = body(Page("t").text(rf"`$$\tag` in C:\Users, {name}" + "\n\n$$a$$ and\nthen $$b$$"))
    assert r"<code>$$\tag</code> in C:\Users, $$ \alpha" in text
    assert text.count("<math") == 2


def test_a_term_is_defined_once():
    page = Page("t").definition("Bayes' rule", "It is **this**.")
    assert 'id="term-bayes-rule"' in body(page)
    with pytest.raises(InputError, match="already defines"):
        page.definition("Bayes rule", "Again.")


def notebook_text(page):
    return "\n".join("".join(cell["source"]) for cell in json.loads(page.notebook())["cells"])


@pytest.mark.parametrize("start", [1, -2])
def test_a_notebook_shows_a_slider_s_starting_frame(start):
    page = Page("t", notebook_figures=True)
    page.slider("Power", ((p, line(p)) for p in (1, 2, 3)), start=start)
    shown, expected = (
        re.findall(r"data:image/png;base64,[^)]+", notebook_text(each))
        for each in (page, Page("t", notebook_figures=True).figure(line(2)))
    )
    assert len(shown) == 1
    assert shown == expected
    assert "Power: 2. *The web page has a slider" in notebook_text(page)


def test_a_notebook_s_figures_are_drawn_only_on_request():
    text = notebook_text(Page("t").figure(line(), "A line."))
    assert ("A line." in text, "data:image" in text) == (True, False)


def test_text_stays_text_in_a_notebook():
    page = Page("<i>").text("<b>a</b> ![b](c.png) `<u>` $a<b$").table(pd.DataFrame({"$<s>$": [1]}))
    text = notebook_text(page)
    assert not re.findall(r"<[ibs]>|!\[", text)
    assert "`<u>` $a<b$" in text
    assert "<span>$</span>&lt;s&gt;" in text


def test_negative_numbers_get_a_minus_but_names_keep_their_hyphens():
    text = Page("T").text(f"From -3.2 to 1e-05 by `x -1`, for {Page.plain('day -1')}").html()
    assert "From −3.2 to 1e-05 by <code>x -1</code>, for day -1" in text


def test_a_broken_formula_is_named():
    with pytest.raises(InputError, match=r"x_"):
        Page("t").text("$x_$")


def test_markdown_cannot_bring_in_markup_or_outside_pictures():
    text = body(Page("t").text(r"<b>a</b> ![b](c.png) $\text{<b>}$"))
    assert "<b>" not in text
    assert "<img" not in text


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_on_the_page(name):
    page = Page(name).text(f"$a$ {Page.plain(name)} $b$").table(pd.DataFrame({name: [name]}))
    assert "<script" not in body(page)
    assert html.unescape(re.sub("<[^>]*>", "", body(page))).count(name) == 4


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_figures(name):
    with warnings.catch_warnings(action="error"):
        picture = Page("t").figure(line(name=name)).cover
    texts = [text.strip("\u200b") for text in ElementTree.fromstring(picture).itertext()]
    assert texts.count(name) == 2  # the title and the legend


def test_long_names_lose_their_middle():
    assert style.literal("w[" + "a" * 500 + "z]", 12) == "w[aaaaa…aaz]"


def test_answers_are_folded_or_left_out():
    def exercise(answers):
        return Page("t", answers=answers).exercise("What is it?", "Forty-two.").html()

    assert "<details><summary>Answer</summary><p>Forty-two." in exercise(True)
    assert "What is it?" in exercise(False)
    assert "Forty-two" not in exercise(False)


def test_the_cover_is_the_first_picture_unless_one_is_chosen():
    first, second = (Page("t").figure(line(power)).cover for power in (1, 2))
    assert first != second
    assert Page("t").figure(line(1)).figure(line(2)).cover == first
    assert Page("t").figure(line(1)).figure(line(2), cover=True).cover == second
    card = Page("Index").link_card("coin.html", "A coin", "Why?", "So.", second).html()
    assert 'href="coin.html"' in card
    assert base64.b64encode(second).decode() in card


def test_a_crowd_of_points_stays_small():
    figure, ax = style.figure()
    ax.scatter(*np.random.default_rng(0).normal(size=(2, 20_000)), s=2)
    assert len(Page("t").figure(figure).cover) < 300_000


def test_tables_show_sensible_digits():
    frame = pd.DataFrame({"a": [0.5, 0.25], "b": [-np.pi, np.nan], "n": [10, 100_000]})
    cells = re.findall(r"<td[^>]*>(.*?)</td>", body(Page("t").table(frame)))
    assert cells == ["0.50", "−3.142", "10", "0.25", "–", "100,000"]
    frame = pd.DataFrame({"a": [0.05, 5.03], "n": [1000, 10_000]})
    cells = re.findall(r"<td[^>]*>(.*?)</td>", body(Page("t").table(frame)))
    assert cells == ["0.05", "1,000", "5.03", "10,000"]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([7.5e-6, 0.000781], ["7.50e−6", "7.81e−4"]),
        ([8e-5, -0.002, 0.0, np.nan], ["8.00e−5", "−2.00e−3", "0", "–"]),
        ([2.5e12, 1500.0], ["2.50e12", "1.50e3"]),
        ([0.0001, 0.0025], ["0.0001", "0.0025"]),
    ],
)
def test_a_column_has_one_notation(column, expected):
    page = Page("t").table(pd.DataFrame({"a": column}), digits=3)
    assert re.findall(r'<td class="number">(.*?)</td>', body(page)) == expected


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.31416, 0.021, "0.31 ± 0.02"),
        (30123.4, 96, "30,100 ± 100"),
        (-0.0004, 0.02, "0.00 ± 0.02"),
        (1.23456e-9, 2e-12, "1.235e−9 ± 2e−12"),
        (0.00074, 7e-5, "0.00074 ± 0.00007"),
        (0.19341147768614, 5e-16, "0.193"),
        (np.nan, 1, "–"),
    ],
)
def test_digits_stop_where_the_error_begins(value, error, text):
    assert digits.plus_minus(value, error) == text


def test_a_slider_needs_its_starting_frame():
    with pytest.raises(InputError, match="no frame 0"):
        Page("t").slider("n", [])


def test_figures_leave_matplotlib_as_it_was():
    before = mpl.rcParams.copy()
    figure = line()
    figure.savefig(io.BytesIO())
    Page("t").figure(figure)
    assert dict.items(mpl.rcParams) == dict.items(before)
    assert figure.canvas.manager is None  # pyplot does not know of it


def crowded_figure():
    figure, axes = style.figure(2, 2, sharex=True, sharey=True)
    for k, ax in enumerate(axes.flat):
        shades = ax.scatter([0, 1], [1, 0], c=[0, 1], label=f"a rather long label, number {k}")
        ax.set_title(f"Panel {k} has a title that is too long for one line of a phone", size=13)
    axes[0, 0].set_ylabel("height", size=7)
    axes[1, 0].set_xlabel("width")
    figure.colorbar(shades, ax=axes, label="shade")
    figure.legend(loc="outside lower center", ncols=4)
    figure.suptitle("All four")
    figure.draw_without_rendering()
    return figure, axes.ravel()


def test_stacked_panels_are_whole_apart_and_labelled():
    figure, axes = crowded_figure()
    with stacking.stacked(figure):
        figure.draw_without_rendering()
        parts = [figure.texts[0], figure.legends[-1], *axes]
        boxes = [part.get_tightbbox() for part in parts]
        assert all(upper.y0 >= lower.y1 for upper, lower in pairwise(boxes))
        for box in (*boxes, figure.axes[-1].get_tightbbox()):
            assert figure.bbox.padded(1).count_contains(box.corners()) == 4
        for ax in axes:
            assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "height")
            assert len(ax.get_yticklabels()) > 1
            assert ax.yaxis.label.get_fontsize() >= stacking.SMALLEST


def test_a_grid_with_headed_columns_is_stacked_column_by_column():
    figure, axes = style.figure(2, 2)
    for ax in axes[0]:
        ax.set_title("A heading")
    with stacking.stacked(figure):
        heights = [ax.get_position().y0 for ax in axes.T.flat]
    assert heights == sorted(heights, reverse=True)


def test_stacking_leaves_a_figure_as_it_was():
    figure, _ = crowded_figure()
    engine = figure.get_layout_engine()
    Page("t").figure(figure)
    assert figure.get_layout_engine() is engine
    figure.set_layout_engine("none")  # each run of an engine moves the panels a little
    before = pictures.svg(figure)
    assert pictures.narrow_svg(figure) != before
    assert pictures.svg(figure) == before


def test_every_estimator_has_a_colour_of_its_own():
    assert len({style.colour(estimator) for estimator in REGISTRY}) == len(REGISTRY)
    assert style.label("reference-mle", "EM") == "MLE (EM)"


def test_an_ellipse_lies_at_the_given_mahalanobis_distance():
    mean, cov = np.array([1, -2]), np.array([[2, 1.2], [1.2, 1]])
    patch = style.ellipse(style.figure()[1], mean, cov, sds=2)
    angle = np.linspace(0, 6, 7)
    edge = patch.get_patch_transform().transform(np.c_[np.cos(angle), np.sin(angle)]) - mean
    assert np.einsum("ij,jk,ik->i", edge, np.linalg.inv(cov), edge) == pytest.approx(4)


def test_a_slider_works_offline_by_keyboard_on_a_phone(tmp_path):
    browser_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser_path is None:
        pytest.skip("Chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api")
    page = Page("A slider " + "long" * 40).text("$$" + "x + " * 60 + "x$$")
    page.table(pd.DataFrame(np.eye(20))).code("x = " + "1 + " * 60 + "1")
    page.slider("Power", ((f"p = {p}", line(p)) for p in (1, 2, 3)), start=1)
    address = page.save(tmp_path / "page.html").as_uri()
    requests, messages = [], []
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=browser_path).new_page()
        tab.set_viewport_size({"width": 375, "height": 700})
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", messages.append)
        tab.on("pageerror", messages.append)
        tab.goto(address)
        shown = tab.locator(".slider img:visible")
        assert shown.get_attribute("data-value") == "p = 2"
        tab.get_by_role("slider").press("ArrowRight")
        assert shown.get_attribute("data-value") == tab.inner_text("output") == "p = 3"
        assert shown.evaluate("image => image.naturalWidth") > 0
        assert tab.evaluate("document.documentElement.scrollWidth") == 375
        tab.emulate_media(media="print")
        assert shown.count() == 1
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert messages == []


def test_the_manual_s_example_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs" / "pages.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"  # a cell shows its source, so it needs a file
    script.write_text("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), "utf-8")
    assert runpy.run_path(str(script))["code"].printed == "0.954"
    assert "the MAP is 0.56" in (tmp_path / "coin.html").read_text(encoding="utf-8")
