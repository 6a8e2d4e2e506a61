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
const RELATION = /^[=≔≠≡≈≃∝∼≤≥≪≫<>⇒⇔⟹⟺→←]$/;
const OPENING = /^[(\[{⟨⌊⌈]$/;
const CLOSING = /^[)\]}⟩⌋⌉]$/;
// Places to break a formula, best first. Each bracket around a place adds BRACKET to its rank.
const [AT_GAP, AT_RELATION, AT_SUM, AT_PRODUCT, BRACKET] = [0, 1, 2, 3, 4];
const LEGIBLE = 0.8; // of its size: a formula shrinks so far to keep its rows or brackets whole

// A table that is too wide becomes a list of its rows, each cell under its column's name.
function fitTable(table) {
  table.classList.remove("stacked");
  if (table.scrollWidth <= table.parentElement.clientWidth + 1) return;
  const names = [...table.querySelectorAll("th")].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.name = names[cell.cellIndex] ?? "";
  table.classList.add("stacked");
}

function termsOf(element) {
  const children = [...element.children];
  const isWrapper = children.length === 1 && children[0].matches("mrow:not([class])");
  return isWrapper ? termsOf(children[0]) : children;
}

// The operator that a term is, under any scripts or primes.
function symbolOf(term) {
  if (term.matches("msub, msup, msubsup, mover, munder")) return symbolOf(term.firstElementChild);
  const isPrimed = term.localName === "mrow" && /^[′″‴⁗]$/.test(term.children[1]?.textContent);
  if (isPrimed && term.childElementCount === 2) return symbolOf(term.firstElementChild);
  return term.localName === "mo" ? term.textContent : "";
}

function isGap(term) {
  return term.localName === "mspace" && parseFloat(term.getAttribute("width")) >= 1;
}

function isShown(term) {
  return term.textContent !== "" || term.localName === "mspace";
}

function isBracketed(term) {
  return term.localName === "mrow" && term.firstElementChild?.getAttribute("fence") === "true";
}

function rankBetween(before, term) {
  const [last, symbol] = [symbolOf(before), symbolOf(term)];
  if (isGap(before) || RELATION.test(last)) return Infinity;
  if (isGap(term)) return AT_GAP;
  if (RELATION.test(symbol)) return AT_RELATION;
  if (/^[+−±∓]$/.test(symbol)) return term.getAttribute("form") === "prefix" ? Infinity : AT_SUM;
  const isSpace = term.localName === "mspace";
  if (isSpace || /^[×·⋅]$/.test(symbol) || /^[,;]$/.test(last)) return AT_PRODUCT;
  const startsFactor = !symbol || OPENING.test(symbol) || /^[a-z∑∏∫]/i.test(symbol);
  return startsFactor && (CLOSING.test(last) || isBracketed(before)) ? AT_PRODUCT : Infinity;
}

// The rank of a break before each term.
function ranks(terms) {
  const open = [];
  return terms.map((term, i) => {
    const rank = i ? rankBetween(terms[i - 1], term) + BRACKET * open.length : Infinity;
    const symbol = symbolOf(term);
    if (CLOSING.test(symbol)) {
      // A lone bar, as in p(x | y), ends with the brackets around it.
      open.length = Math.max(0, open.findLastIndex((mark) => OPENING.test(mark)));
    } else if (/^[|‖]$/.test(symbol) && open.at(-1) === symbol) {
      open.pop();
    } else if (/^[|‖]$/.test(symbol) || OPENING.test(symbol)) {
      open.push(symbol);
    }
    return rank;
  });
}

// The terms in lines. `share` gives the share of some terms' width that there is room for.
function wrap(terms, share, rankOf = null) {
  if (share(terms) >= 1) return [terms];
  rankOf ??= new Map(ranks(terms).map((rank, i) => [terms[i], rank]));
  const best = Math.min(...terms.slice(1).map((term) => rankOf.get(term)));
  if (best >= BRACKET && share(terms) >= LEGIBLE) return [terms];
  if (best === Infinity) {
    const opened = terms.flatMap((term) => (isBracketed(term) ? [...term.children] : [term]));
    return opened.length > terms.length ? wrap(opened, share) : [terms];
  }
  const groups = [];
  for (const term of terms) {
    if (!groups.length || rankOf.get(term) === best) groups.push([]);
    groups.at(-1).push(term);
  }
  // A short left side is not left alone above a right side that must be broken anyway.
  if (best === AT_RELATION && share(groups[0]) > 3 && share(groups[1]) < 1) {
    const hasSum = groups[1].some((term) => rankOf.get(term) === AT_SUM);
    if (hasSum) return wrap(terms, share, new Map(rankOf).set(groups[1][0], Infinity));
  }
  const lines = [];
  let mayJoin = false;
  for (const group of groups) {
    if (mayJoin && share([...lines.at(-1), ...group]) >= 1) {
      lines.at(-1).push(...group);
    } else {
      const parts = wrap(isGap(group[0]) ? group.slice(1) : group, share, rankOf);
      lines.push(...parts);
      mayJoin = parts.length === 1;
    }
  }
  return lines;
}

// MathML does not wrap, so each line is a formula of its own.
function run(terms, isDisplayed) {
  const formula = document.createElementNS(MATHML, "math");
  formula.setAttribute("displaystyle", isDisplayed);
  formula.append(...terms.map((term) => term.cloneNode(true)));
  const first = formula.firstElementChild;
  if (first?.matches("mo:not([form])")) first.setAttribute("form", "infix");
  const span = document.createElement("span");
  span.className = "run";
  span.append(formula);
  return span;
}

function widthOf(element) {
  return element.getBoundingClientRect().width;
}

const asWritten = new Map(); // each formula that was too wide, for when there is more room

function fitFormula(holder) {
  if (asWritten.has(holder)) holder.replaceChildren(...asWritten.get(holder));
  holder.classList.remove("wrapped");
  const whole = holder.querySelector("math");
  if (!whole) return;
  whole.style.fontSize = "";
  const isDisplayed = holder.localName === "div";
  const punctuation = isDisplayed ? 0 : widthOf(holder) - widthOf(whole);
  const room = holder.closest("div, p, li, figcaption, td, main").clientWidth - punctuation;
  if (room <= 0 || widthOf(whole) <= room) return;

  const share = (terms) => {
    const trial = holder.appendChild(run(terms, isDisplayed));
    const width = widthOf(trial.firstChild);
    trial.remove();
    return room / width;
  };
  const terms = termsOf(whole);
  const isAligned = terms.length === 1 && terms[0].matches("mtable[displaystyle]");
  if (!isAligned || room / widthOf(whole) < LEGIBLE) {
    const termsOfRow = (row) => [...row.children].flatMap(termsOf).filter(isShown);
    const rows = isAligned ? [...terms[0].children].map(termsOfRow) : [terms];
    const runs = rows.flatMap((row) => wrap(row, share)).map((line) => run(line, isDisplayed));
    runs[0].prepend(whole.previousSibling?.textContent.trim() ?? "");
    runs.at(-1).append(whole.nextSibling?.textContent.trim() ?? "");
    asWritten.set(holder, [...holder.childNodes]);
    holder.replaceChildren(...runs);
    holder.classList.add("wrapped");
  }
  for (const formula of holder.querySelectorAll("math")) {
    const width = widthOf(formula);
    if (width > room) formula.style.fontSize = `${Math.floor((98 * room) / width)}%`;
  }
}

function fit() {
  document.querySelectorAll("table").forEach(fitTable);
  document.querySelectorAll(".math").forEach(fitFormula);
}
fit();
addEventListener("resize", fit);
addEventListener("toggle", fit, true);
