"""What every page of the course must be, checked on one quick run of it."""

import json
import re
from functools import cache

import matplotlib

from pointpost.course import site


def words(html):
    """What a reader sees outside figures and code."""
    body = html[html.index("<main>") : html.index("</main>")]
    return re.sub(r"<pre.*?</pre>|<code>.*?</code>|<[^>]*>", "", body, flags=re.S)


@cache
def built(name):
    return site.load(name).run(quick=True)


def run(name):
    """The page's facts and finding, once it is seen to be complete and its notebook has run."""
    page, facts = built(name)
    html = page.html()
    for part in ('class="question"', 'class="finding"', "<math", "<img", ">Reading<"):
        assert part in html
    assert html.count('class="exercise"') == html.count("<summary>Answer")
    assert {"derive", "code", "predict"} <= set(re.findall(r"Exercise \d+ · (\w+)", html))
    assert not re.findall(r"\$|\\[a-z]+|\bnan\b|\binf\b|np\.\w+", words(html))

    cells = json.loads(page.notebook())["cells"]
    code = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "code")
    assert "pm.Model(" in code
    assert "pp." in code
    matplotlib.use("agg")
    exec(code, {"__name__": "__main__"})
    return facts, " ".join(page.finding_text.split())
