"""Every script of the course runs, and its finding is true. Then the helper and the index."""

import ast
import re
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import pointpost as pp
from pointpost.cli import main
from pointpost.course import site as course

SLIDERS = {"coin", "regularisation", "gaussian_mixture"}


def words(html):
    """What a reader sees outside figures and code."""
    body = html[html.index("<main>") : html.index("</main>")]
    return re.sub(r"<pre.*?</pre>|<[^>]*>", "", body, flags=re.S)


def run(name):
    """A quick run's facts and finding, once its page is seen to be complete."""
    page, facts = course.load(name).run(quick=True)
    html = page.html()
    for part in ('class="question"', 'class="finding"', "<math", "<img", "<table", ">Model<"):
        assert part in html
    assert html.count('class="exercise"') == html.count("<summary>Answer") == 2
    assert ('type="range"' in html) == (name in SLIDERS)
    assert not re.findall(r"\$|\\[a-z]+|[{}]|\bnan\b|\binf\b|np\.\w+", words(html))
    return facts, " ".join(page.finding_text.split())


def test_likelihood():
    facts, finding = run("likelihood")
    assert facts["total"] == approx(1)
    assert facts["area"] == approx(1 / 11)
    assert facts["mle"] == approx(0.7)
    assert facts["ratio"] == approx(0.7**7 * 0.3**3 / 0.5**10)
    entropy = -0.7 * np.log(0.7) - 0.3 * np.log(0.3)
    assert facts["lost"] == approx(745 / entropy, rel=0.08)
    assert facts["model"] == approx(facts["sum_of_logs"])
    assert "area over θ is 0.091" in finding


def test_normal_mle():
    facts, finding = run("normal_mle")
    assert (facts["five_mu"], facts["five_variance"]) == approx((30, 200))
    assert (facts["mu"], facts["sigma"]) == approx((5, 2), abs=0.7)
    curvature = -100 / facts["sigma"] ** 2
    assert (facts["along_mu"], facts["along_sigma"]) == approx((curvature, 2 * curvature))
    assert facts["peak_at_true_mu"] == approx(np.hypot(facts["sigma"], facts["mu"] - 5))
    assert f"μ = {facts['mu']:.2f}" in finding


def test_mle_properties():
    facts, finding = run("mle_properties")
    assert facts["variance_ratio"] == approx(4 / 5, abs=0.1)
    assert facts["rate_ratio"] == approx(5 / 4, abs=0.13)
    assert facts["coin_ratio"] == approx(1, abs=0.25)
    assert facts["spread"] == approx(1, abs=0.12)
    assert facts["curvature_misfit"] < 0.03
    assert abs(facts["skew_large"]) < 0.5 < 1 < facts["skew_small"]
    assert facts["rate_times_wait"] == approx(1, abs=1e-4)
    assert f"{1 - facts['variance_ratio']:.0%} too small" in finding


def test_coin():
    facts, finding = run("coin")
    assert (facts["mle"], facts["map"], facts["map_of_many"]) == approx((0.8, 0.75, 801 / 1002))
    assert (facts["tails_by_mle"], facts["tails_by_posterior"]) == approx((0, 2 / 7))
    assert (facts["mode_in_theta"], facts["mode_in_log_odds"]) == approx((0.8, 0.75), abs=1e-3)
    assert "from 0.80 to 0.75" in finding
    assert "0.7994" in finding


def test_regularisation():
    facts, finding = run("regularisation")
    assert facts["against_sklearn"] < 1e-8
    assert (facts["zeros"], facts["zeros_drawn"]) == (5, 0)
    assert "5 of 10 weights" in finding


def test_gaussian_mixture():
    facts, finding = run("gaussian_mixture")
    assert facts["miss"] < 0.3
    assert facts["least_gain"] > -1e-8
    assert facts["bound_error"] < 1e-6
    assert facts["shortfall"] > 100
    assert facts["mle"] == "no-maximum"
    assert facts["smallest"] > 0.02
    assert facts["relabelled_sd"] < 0.1 < 1 < facts["raw_sd"]
    assert f"In {facts['steps']} steps" in finding


def test_two_coins():
    facts, finding = run("two_coins")
    assert (facts["lowest_sum"], facts["highest_sum"]) == approx((1.2, 1.2))
    assert facts["highest_a"] - facts["lowest_a"] > 0.5
    assert facts["correlation"] < -0.3
    assert (facts["a"], facts["b"], facts["disagreement"]) == approx((0.797, 0.52, 0), abs=1e-3)
    assert "0.80 and 0.52" in finding


def test_exponential_mixture():
    facts, finding = run("exponential_mixture")
    assert facts["step_error"] < 1e-10
    assert facts["error_many"] < 0.04 < facts["error_few"]
    assert facts["steps_apart"] < 20 < 1000 < facts["steps_close"]
    assert f"{facts['steps_close']:,} when" in finding


def test_logistic():
    facts, finding = run("logistic")
    assert facts["loss"] == approx(facts["log_loss"])
    assert (facts["mle"], facts["map"]) == ("no-maximum", "ok")
    assert facts["late"] > 3 * max(facts["early"], facts["map_length"])
    assert facts["plug_in"] == approx(0.99)
    assert 0.55 < facts["predictive"] < 0.9
    assert f"predictive says {facts['predictive']:.0%}" in finding


def test_network():
    facts, finding = run("network")
    assert facts["loss_mismatch"] < 1e-8
    scores = [facts[f"{name}_near"] for name in ("map", "advi", "nuts")]
    assert facts["mle_near"] < -np.log(3) < -0.5 < min(scores)
    assert facts["mle_far"] < facts["map_far"] < facts["nuts_far"] - 0.1
    assert facts["mle_doubt"] < facts["map_doubt"] < facts["nuts_doubt"]
    assert f"only to {facts['nuts_far']:.2f}" in finding


def test_bayes_classifier():
    facts, finding = run("bayes_classifier")
    assert facts["rules_differ"] == 0
    assert facts["formula_error"] < 1e-10
    assert 0 <= facts["right_risk"] - facts["bayes_risk"] < 0.005
    assert facts["wrong_risk"] - facts["bayes_risk"] > 0.015
    assert facts["loss"] < facts["plug_in_loss"]
    assert facts["digits"] == approx(0.9, abs=0.03)
    assert f"less than {facts['bayes_risk']:.1%}" in finding


def test_when_the_mode_misleads():
    facts, finding = run("when_the_mode_misleads")
    assert facts["nearest"] > 1.5
    assert facts["median"] == approx(np.sqrt(19.34), abs=0.06)  # chi-squared's median
    assert facts["centred"] == "no-maximum"
    assert facts["tau"] == approx(4.7, abs=0.4)
    assert facts["verified"] == approx(30_000)
    assert abs(facts["stock"]) < 1
    assert "a mean of 30,000" in finding


def test_growing_data():
    facts, finding = run("growing_data")
    assert (facts["error_power"], facts["gap_power"]) == approx((-0.5, -1), abs=0.08)
    assert facts["coverage"] == approx(0.95, abs=0.04)
    assert (facts["covers_few"], facts["covers_many"]) == approx((1 - 0.9**5, 0.95), abs=0.07)
    assert facts["laplace_many"] < facts["laplace_few"] / 2
    assert facts["laplace_p"] < 1e-4 < facts["posterior_p"]
    assert "Across 13 models" in finding


def test_every_script_is_listed_and_tested():
    assert {path.stem for path in course.scripts().glob("*.py")} == set(course.NAMES)
    assert [name for name in course.NAMES if f"test_{name}" not in globals()] == []


@pytest.mark.parametrize("name", course.NAMES)
def test_a_script_uses_only_the_public_interface(name):
    source = (course.scripts() / f"{name}.py").read_text(encoding="utf-8")
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    ours = [line for line in map(ast.unparse, imports) if "pointpost" in line]
    assert ours == ["import pointpost as pp"]
    assert set(re.findall(r"\bpp\.(\w+)", source)) <= set(pp.__all__)
    assert source.endswith(f'if __name__ == "__main__":\n    {name}.main()\n')


def test_the_index_leads_to_each_page_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(course, "PARTS", {"Coins": ("likelihood", "coin")})
    monkeypatch.setattr(course, "NAMES", ("likelihood", "coin"))
    assert main(["course", "--quick", "--no-answers", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    assert str(tmp_path / "index.html") in printed.out
    assert re.findall(r"(\d)/2 (\w+) +[\d.]+ s", printed.err) == [
        ("1", "likelihood"),
        ("2", "coin"),
    ]
    index = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert re.findall(r'href="(\w+\.html)"', index) == ["likelihood.html", "coin.html"]
    assert index.count("<img") == 2
    assert "What does one formula say" in index
    assert "0.7994" in index
    coin = (tmp_path / "coin.html").read_text(encoding="utf-8")
    assert coin.count('class="exercise"') == 2
    assert "<summary>Answer" not in coin
    assert "Long runs come mostly" not in coin


def test_one_page_alone_follows_its_seed(tmp_path):
    pages = [
        course.build(tmp_path / str(i), "likelihood", seed=seed, quick=True, answers=True)
        for i, seed in enumerate([1, 1, 2])
    ]
    assert list(pages[0].parent.iterdir()) == [tmp_path / "0" / "likelihood.html"]
    first, again, other = (page.read_text(encoding="utf-8") for page in pages)
    assert first == again
    assert re.search(r"At toss [\d,]+", first)[0] != re.search(r"At toss [\d,]+", other)[0]


@pytest.mark.parametrize(
    ("name", "seed", "out", "message"),
    [
        ("coins", 0, "pages", "Did you mean 'coin'.*likelihood.*growing_data"),
        ("coin", -1, "pages", "seed must be at least 0"),
        ("coin", 0, "taken/pages", "taken is a file"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, name, seed, out, message):
    (tmp_path / "taken").touch()
    with pytest.raises(pp.InputError, match=message):
        course.build(tmp_path / out, name, seed=seed, quick=True, answers=True)
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_the_manuals_fourteenth_script_runs_from_the_command_line(tmp_path):
    manual = (course.scripts().parent / "docs" / "course.md").read_text(encoding="utf-8")
    (tmp_path / "streak.py").write_text(re.search("```python\n(.*?)```", manual, re.S)[1], "utf-8")

    def call(*flags):
        command = [sys.executable, "streak.py", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    done = call("--seed", "3", "--quick", "--no-answers")
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "reports" / "streak.html").read_text(encoding="utf-8")
    assert "After 10 heads" in page
    assert f"{2 / 14:.0%}" in page
    assert "quick run with seed 3" in page
    assert "<summary>Answer" not in page
    refused = call("--seed", "-1", "--out", "other")
    assert (refused.returncode, refused.stderr) == (2, "streak: seed must be at least 0, not -1.\n")
    assert not (tmp_path / "other").exists()
