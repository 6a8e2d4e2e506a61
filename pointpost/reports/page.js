// A slider shows one of its pictures. All of them were drawn in Python.
for (const slider of document.querySelectorAll(".slider")) {
  const input = slider.querySelector("input");
  const frames = slider.querySelectorAll("img");
  input.addEventListener("input", () => {
    frames.forEach((frame, i) => (frame.hidden = i !== input.valueAsNumber));
    const value = frames[input.valueAsNumber].dataset.value;
    slider.querySelector("output").textContent = value;
    input.setAttribute("aria-valuetext", value);
  });
}

// Only the browser knows what fits. Without a script, a wide table or formula scrolls.
const MATHML = "http://www.w3.org/1998/Math/MathML";
const BREAKS = /^[=≈∝∼≤≥<>⇒⟹+−]$/; // a formula may go on to a new line before these
const LEGIBLE = 0.8; // of its size: aligned rows that would shrink further are wrapped instead

// A table that is too wide becomes a list of its rows, each cell under its column's name.
function fitTable(table) {
  table.classList.remove("stacked");
  if (table.scrollWidth <= table.parentElement.clientWidth + 1) return;
  const names = [...table.querySelectorAll("th")].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.name = names[cell.cellIndex] ?? "";
  table.classList.add("stacked");
}

// MathML does not wrap, but a run of separate formulas does.
function pieces(terms, isDisplayed) {
  const run = [];
  for (const term of terms) {
    const mayBreak = BREAKS.test(term.textContent) && term.childElementCount === 0;
    if (mayBreak || term.localName === "mspace" || !run.length) {
      run.push(document.createElementNS(MATHML, "math"));
      run.at(-1).setAttribute("displaystyle", isDisplayed);
      if (mayBreak) term.setAttribute("form", "infix");
    }
    run.at(-1).append(term);
  }
  return run.flatMap((piece) => [piece, document.createElement("wbr")]);
}

function termsOf(element) {
  const children = [...element.children];
  const isWrapper = children.length === 1 && children[0].localName === "mrow";
  return isWrapper ? termsOf(children[0]) : children;
}

function fitFormula(holder) {
  const room = holder.closest("div, p, li, figcaption, td, main").clientWidth;
  const share = (formula) => room / formula.getBoundingClientRect().width;
  const whole = holder.querySelector("math");
  if (!room || !whole) return;
  for (const formula of holder.querySelectorAll("math")) formula.style.fontSize = "";
  if (share(whole) < 1 && holder.childElementCount === 1) {
    const terms = termsOf(whole);
    const isAligned = terms.length === 1 && terms[0].localName === "mtable";
    if (!isAligned) {
      holder.replaceChildren(...pieces(terms, holder.localName === "div"));
    } else if (share(whole) < LEGIBLE) {
      const rows = [...terms[0].children].map((row) => [...row.children].flatMap(termsOf));
      const lines = rows.map((row) => [...pieces(row, true), document.createElement("br")]);
      holder.replaceChildren(...lines.flat());
    }
  }
  for (const formula of holder.querySelectorAll("math")) {
    if (share(formula) < 1) formula.style.fontSize = `${Math.floor(98 * share(formula))}%`;
  }
}

function fit() {
  document.querySelectorAll("table").forEach(fitTable);
  document.querySelectorAll(".math").forEach(fitFormula);
}
fit();
addEventListener("resize", fit);
addEventListener("toggle", fit, true);
