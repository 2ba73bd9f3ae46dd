"use strict";
const one = (selector, parent = document) => parent.querySelector(selector);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const body = one("tbody"), viewer = one("dialog"), headings = all("th:has(button)");
const ranked = all("tr", body);
const byWords = new Intl.Collator(undefined, { numeric: true }).compare;
// What the last run wrote into the page, and what this browser has kept since: of the two, the later holds.
const saved = JSON.parse(one("#save").dataset.saved), storeKey = `bayesvessel decisions ${location.pathname}`;
const choices = all("#search, header select");
let rows = ranked, group = "all", sorted = "", shown = null;

function decisions() {
  const kept = Object.entries(JSON.parse(localStorage.getItem(storeKey) ?? "{}"));
  return { ...saved, ...Object.fromEntries(kept.filter(([id, { time }]) => time > (saved[id]?.time ?? 0))) };
}

function showDecision(row, { verdict = "", note = "", result } = {}) {
  row.verdict = result === row.dataset.result ? verdict : ""; // a verdict on other figures does not hold
  for (const place of row === shown && viewer.open ? [row, viewer] : [row]) {
    all("[data-verdict]", place).forEach((button) => button.setAttribute("aria-pressed", button.dataset.verdict === row.verdict));
    all(".note", place).forEach((input) => input.value === note || (input.value = note));
  }
}

function decide(row, change) {
  if (!one(".note", row)) return;
  const known = decisions(), { id, result } = row.dataset, time = Math.max(Date.now(), (known[id]?.time ?? 0) + 1);
  known[id] = { verdict: row.verdict ?? "", note: one(".note", row).value, ...change, result, time };
  localStorage.setItem(storeKey, JSON.stringify(known));
  showDecision(row, known[id]);
}

function download() {
  const file = new Blob([JSON.stringify({ format_version: +one("#save").dataset.version, decisions: decisions() }, null, 1)]);
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "decisions.json" }).click();
}

// The address holds the sort and the filters, so that Back and a reload keep them.
function remember() {
  const state = [["group", group], ["sort", sorted], ...choices.map(({ id, value }) => [id, value])];
  history.replaceState(null, "", `#${new URLSearchParams(state.filter(([, value]) => value))}`);
}

function sortBy(column, rising) {
  const heading = headings[column], byTitle = column === 1;
  sorted = `${column}${rising ? "up" : "down"}`;
  const keyed = ranked.map((row) => [row, byTitle ? one(".title", row).textContent : row.cells[column].dataset.value]);
  const compare = byTitle ? byWords : (a, b) => a - b;
  const filled = keyed.filter(([, key]) => key !== undefined).sort(([, a], [, b]) => (rising ? 1 : -1) * compare(a, b));
  rows = [...filled, ...keyed.filter(([, key]) => key === undefined)].map(([row]) => row);
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  body.replaceChildren();
  rows.forEach((row) => body.append(row));
}

// Only a row's names are searched, and a word must start where one of theirs does.
function filter() {
  const split = (text) => text.toLowerCase().split(/[^\p{L}\p{N}]+/u).filter(Boolean);
  const words = split(one("#search").value), grade = one("#grade")?.value, verdict = one("#verdict").value;
  for (const row of rows) {
    row.words ??= split(all(".title, .source", row).map((part) => part.textContent).join(" "));
    row.hidden = !(
      (group === "all" || row.className === group) &&
      (!grade || row.dataset.grade === grade) &&
      (!verdict || (row.verdict || "open") === verdict) &&
      words.every((word) => row.words.some((own) => own.startsWith(word)))
    );
  }
  all("nav button").forEach((button) => button.setAttribute("aria-pressed", button.dataset.group === group));
  remember();
}

const pictured = () => rows.filter((row) => !row.hidden && one("img", row));
const picturesOf = (row) => all("img", row).map(({ src, alt }) => Object.assign(new Image(), { src, alt }));

function enlarge(row) {
  const among = pictured(), place = among.indexOf(row);
  const figures = [2, 3, 4, 5].map((n) => `${headings[n].textContent} ${row.cells[n].textContent}`);
  const parts = [
    ["title", `Row ${row.cells[0].textContent}: ${one(".title", row).textContent}`],
    ["ends", figures.join(" \u00b7 ")],
    ["headline", one(".headline", row)?.textContent ?? ""],
    ["remark", one(".remark", row)?.textContent ?? ""],
  ];
  const spans = parts.map(([className, textContent]) => Object.assign(document.createElement("span"), { className, textContent }));
  one("#caption").replaceChildren(...spans);
  one("#place").textContent = `${place + 1} of ${among.length}`;
  one("#large").replaceChildren(...picturesOf(row));
  viewer.className = row.className;
  shown = row;
  if (!viewer.open) viewer.showModal();
  showDecision(row, decisions()[row.dataset.id]);
  among.slice(place + 1, place + 3).forEach(picturesOf); // so that the next ones show at once
}

function step(by) {
  const among = pictured(), next = among[among.indexOf(shown) + by];
  if (next && viewer.open) enlarge(next);
  else next?.focus();
}

// The page is opened from disk, so its own address tells where the results are now.
async function copyPath(button, row) {
  const url = new URL(row.dataset.folder, location.href), local = url.protocol === "file:";
  const onDisk = (url.host && `//${url.host}`) + decodeURIComponent(url.pathname).replace(/^\/(?=\w:)/, "");
  const path = local ? onDisk : row.dataset.folder;
  try {
    await navigator.clipboard.writeText(path);
  } catch {
    return prompt("Copy this path", path);
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy path for Slicer"), 1200);
}

document.addEventListener("click", (event) => {
  const { target } = event, row = target.closest("tbody tr");
  if (target.matches("th button")) {
    const column = headings.indexOf(target.parentNode), was = target.parentNode.getAttribute("aria-sort");
    sortBy(column, was ? was === "descending" : column < 2);
    remember();
    scrollTo(0, 0);
  } else if (target.matches(".copy")) copyPath(target, row ?? shown);
  else if (target.matches("#large img")) one("#large").classList.toggle("full");
  else if (target.dataset.verdict) {
    const { verdict } = target.dataset;
    decide(row ?? shown, { verdict: (row ?? shown).verdict === verdict ? "" : verdict });
  } else if (target.dataset.group) {
    group = target.dataset.group;
    filter();
  } else if (target.closest(".pictures a") && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    enlarge(row);
  }
});
document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches(".note") && key === "Enter") {
    event.preventDefault();
    return (viewer.open ? one("#next") : target.closest("tr")).focus();
  }
  if (target.matches("input, select")) return;
  if (!viewer.open) shown = target.closest("tbody tr");
  const by = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[key];
  const verdict = { a: "accepted", r: "rejected" }[key.toLowerCase()];
  if (by) step(by);
  else if (!shown || !one("img", shown)) return;
  else if (verdict) {
    decide(shown, { verdict });
    step(1);
  } else if (key.toLowerCase() === "n") one(".note", viewer.open ? viewer : shown).focus();
  else if (key.toLowerCase() === "z") one("#large").classList.toggle("full");
  else if (key === "Enter" && target === shown) enlarge(shown);
  else return;
  event.preventDefault();
});
document.addEventListener("input", ({ target }) => {
  if (target.matches(".note")) decide(target.closest("tr") ?? shown, { note: target.value });
  else filter();
});
one("#save").addEventListener("click", download);
one("#previous").addEventListener("click", () => step(-1));
one("#next").addEventListener("click", () => step(1));
one("#close").addEventListener("click", () => viewer.close());
viewer.addEventListener("close", () => {
  shown.focus();
  shown.scrollIntoView({ block: "center" });
});

const state = new URLSearchParams(location.hash.slice(1)), known = decisions();
const [, column, way] = state.get("sort")?.match(/^([0-5])(up|down)$/) ?? [];
ranked.forEach((row) => known[row.dataset.id] && showDecision(row, known[row.dataset.id]));
choices.forEach((choice) => (choice.value = state.get(choice.id) ?? ""));
group = state.get("group") ?? "all";
if (way) sortBy(+column, way === "up");
filter();
