"""A page's cells are a whole program, which prints in a notebook what it printed on the page."""

# A cell must have its `with` line to itself.
# ruff: noqa: SIM117, PT012

import io
import json
import os.path
import sys
from contextlib import redirect_stdout
from math import sqrt

import numpy as np
import pytest

from pointpost.common.errors import InputError
from pointpost.reports.page import Page


@pytest.fixture
def page():
    return Page("t")


def sources(page):
    cells = json.loads(page.notebook())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"][1:]


def replayed(page):
    with redirect_stdout(io.StringIO()) as output:
        exec("\n".join(sources(page)), {"__name__": "__main__"})
    return output.getvalue().rstrip()


def test_imports_and_plain_values_are_written_in_once(page):
    seed, sizes = 3, {"few": (1, 2.5), "none": None}
    with page.cell():
        # A comment stays.
        x = sqrt(np.square(seed))
    with page.cell() as second:
        print(x, np.abs(seed), len(sizes), os.path.basename("a"))
    assert sources(page)[0] == (
        "from math import sqrt\nimport numpy as np\n\nseed = 3\n\n"
        "# A comment stays.\nx = sqrt(np.square(seed))"
    )
    assert second.source.startswith("import os.path\n\nsizes = {")
    assert replayed(page) == second.printed == "3.0 3 2 a"


def test_a_name_that_is_read_and_then_set_is_supplied(page):
    total, steps, count, max = 10, 0, 1, 5
    with page.cell() as cell:
        for i in range(3):
            total += i
        while steps < max:
            steps = steps + 1
        count *= 2
        print(total, steps, count)
    assert replayed(page) == cell.printed == "13 5 2"


def test_inner_scopes_keep_their_own_names(page):
    x = fact = object()  # noqa: F841  (the cell would be refused if it read them)
    power = 2
    with page.cell() as cell:

        def fact(x):
            return x * fact(x - 1) if x else one

        class Box:
            side = 3
            area = side**power

        one = 1
        print([x**power for x in range(3)], sum(x for x in [1]), fact(3), Box.area)
    assert cell.source.startswith("power = 2\n\ndef fact")
    assert replayed(page) == cell.printed == "[0, 1, 4] 1 6 9"


def test_a_comprehension_hides_a_name_only_inside_itself(page):
    x = [1, 2]
    with page.cell() as cell:
        print([x + 1 for x in x])
    assert replayed(page) == cell.printed == "[2, 3]"


def test_a_plain_value_that_changes_between_cells_is_written_again(page):
    seen = []
    for n in (1, 2):
        seen.append(n)
        with page.cell():
            print(n, seen)
    assert replayed(page) == "1 [1]\n2 [1, 2]"


def test_values_pass_between_functions_under_the_same_name(page):
    def first():
        with page.cell():
            y = np.arange(3)
        return y

    def second(y):
        with page.cell():
            y += 1
        with page.cell():
            print(y)

    second(first())
    assert replayed(page) == "[1 2 3]"


@pytest.mark.parametrize("y", [np.arange(3), np.float64(1), float("inf")])
def test_a_value_from_outside_the_cells_is_refused(page, y):
    with pytest.raises(InputError, match=r"line \d+ of .*test_cells.py reads y, which no earlier"):
        with page.cell():
            print(y)


@pytest.mark.parametrize("change", ["replace", "fill", "draw"])
def test_a_value_changed_outside_the_cells_is_refused(page, change):
    with page.cell():
        y, rng = np.zeros(3), np.random.default_rng(0)
    if change == "replace":
        y = y + 1
    elif change == "fill":
        y[0] = 1
    else:
        rng.normal()
    with page.cell():
        print("This one reads neither.")
    with pytest.raises(InputError, match="changed or drawn from outside"):
        with page.cell():
            print(y + rng.normal())


def test_a_function_that_would_see_other_values_in_the_notebook_is_refused(page):
    def first():
        with page.cell():
            y = np.ones(2)

            def total():
                return y.sum()

            def twice():
                return 2 * total()

        return twice

    twice = first()
    with page.cell():
        print(twice())
    assert replayed(page) == "4.0"
    with pytest.raises(InputError, match="uses total, which would see another y"):
        with page.cell():
            y = np.ones(5)
            print(twice(), y)


def test_a_string_keeps_its_lines_and_a_docstring_moves_with_its_code(page):
    with page.cell() as cell:

        def f():
            """One.

            Two.
            """

        text = f"""a
          b {1}
c"""
        print(repr(text))
    assert "\n    Two.\n" in cell.source
    assert replayed(page) == cell.printed == repr("a\n          b 1\nc")


def test_an_error_passes_through_and_adds_nothing(page):
    stdout = sys.stdout
    with pytest.raises(ZeroDivisionError):
        with page.cell():
            print(1 / 0)
    assert sys.stdout is stdout
    assert sources(page) == []


def test_a_block_that_is_no_program_is_refused(page):
    def returns():
        with page.cell():
            return 1

    def shares():
        with page.cell(), np.errstate(all="ignore"):
            print(1)

    with pytest.raises(InputError, match="could not run in a notebook: 'return' outside"):
        returns()
    with pytest.raises(InputError, match="shares its `with` line"):
        shares()
    with pytest.raises(InputError, match="must be in a file"):
        exec("with page.cell():\n    pass", {"page": page})


def test_a_solution_sees_the_cells_and_leaves_nothing_to_them(page):
    with page.cell():
        y = np.arange(3)
    with page.solution() as code:
        z = y + 1
        print("<b>", z)
    page.exercise("Add one.", "So:", "code", code)
    assert "&lt;b&gt; [1 2 3]" in page.html()
    assert sources(page)[1:] == ["# Your answer"]
    with pytest.raises(InputError, match="reads z, which no earlier cell made"):
        with page.cell():
            print(z)
    with pytest.raises(InputError, match="finished"):
        page.exercise("Again.", "So:", "code", page.solution())


def test_a_cell_works_in_a_notebook_whose_imports_are_elsewhere(page, tmp_path, monkeypatch):
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell(user_ns={"page": page}, config=config)
    shell.run_cell("import numpy as np\nfrom math import sqrt as root").raise_error()
    shell.run_cell("with page.cell():\n    print(root(np.square(2)))").raise_error()
    assert sources(page)[0].startswith("from math import sqrt as root\nimport numpy as np\n")
    assert replayed(page) == "2.0"
