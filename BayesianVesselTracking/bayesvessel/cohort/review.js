"use strict";
const one = (selector, parent = document) => parent.querySelector(selector);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const body = one("tbody"), viewer = one("dialog"), headings = all("th:has(button)");
const ranked = all("tr", body);
const byWords = new Intl.Collator(undefined, { numeric: true }).compare;
let rows = ranked, group = "all", shown = null;

function sortBy(heading) {
  const column = headings.indexOf(heading), byTitle = column === 1;
  const was = heading.getAttribute("aria-sort");
  const rising = was ? was === "descending" : column < 2;
  const keyed = ranked.map((row) => [row, byTitle ? one(".title", row).textContent : row.cells[column].dataset.value]);
  const compare = byTitle ? byWords : (a, b) => a - b;
  const filled = keyed.filter(([, key]) => key !== undefined).sort(([, a], [, b]) => (rising ? 1 : -1) * compare(a, b));
  rows = [...filled, ...keyed.filter(([, key]) => key === undefined)].map(([row]) => row);
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  body.replaceChildren();
  rows.forEach((row) => body.append(row));
  scrollTo(0, 0);
}

function filter() {
  const words = one("#search").value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    row.words ??= all("p[class]", row).map((part) => part.textContent).join(" ").toLowerCase();
    row.hidden = !(group === "all" || row.className === group) || !words.every((word) => row.words.includes(word));
  }
}

const pictured = () => rows.filter((row) => !row.hidden && one("img", row));
const picturesOf = (row) => all("img", row).map(({ src, alt }) => Object.assign(new Image(), { src, alt }));

function enlarge(row) {
  const among = pictured(), place = among.indexOf(row);
  const figures = [2, 3, 4, 5].map((n) => `${headings[n].textContent} ${row.cells[n].textContent}`);
  const parts = [
    ["title", `Row ${row.cells[0].textContent}: ${one(".title", row).textContent}`],
    ["ends", figures.join(" \u00b7 ")],
    ["remark", one(".remark", row)?.textContent ?? ""],
  ];
  const spans = parts.map(([className, textContent]) => Object.assign(document.createElement("span"), { className, textContent }));
  one("#caption").replaceChildren(...spans);
  one("#place").textContent = `${place + 1} of ${among.length}`;
  one("#large").replaceChildren(...picturesOf(row));
  viewer.className = row.className;
  shown = row;
  if (!viewer.open) viewer.showModal();
  among.slice(place + 1, place + 3).forEach(picturesOf); // so that the next ones show at once
}

function step(by) {
  const among = pictured(), next = among[among.indexOf(shown) + by];
  if (next) enlarge(next);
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
  if (target.matches("th button")) sortBy(target.parentNode);
  else if (target.matches(".copy")) copyPath(target, row ?? shown);
  else if (target.dataset.group) {
    group = target.dataset.group;
    all("nav button").forEach((button) => button.setAttribute("aria-pressed", button === target));
    filter();
  } else if (target.closest(".pictures a") && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    enlarge(row);
  }
});
document.addEventListener("keydown", (event) => {
  const by = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (by && viewer.open) {
    event.preventDefault();
    step(by);
  }
});
one("#search").addEventListener("input", filter);
one("#previous").addEventListener("click", () => step(-1));
one("#next").addEventListener("click", () => step(1));
one("#close").addEventListener("click", () => viewer.close());
viewer.addEventListener("close", () => shown.scrollIntoView({ block: "center" }));
