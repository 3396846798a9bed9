"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const findings = [...document.querySelectorAll(".finding")];
const filters = document.getElementById("filters");
const dialog = document.getElementById("cell");

function applyFilters() {
  const { text, ...wanted } = Object.fromEntries(new FormData(filters));
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  for (const finding of findings) {
    const facts = [...finding.querySelectorAll(":scope > summary, dd:not(.rule)")];
    const about = `${finding.id} ${facts.map((each) => each.textContent).join(" ")}`.toLowerCase();
    finding.hidden =
      !words.every((word) => about.includes(word)) ||
      Object.entries(wanted).some(([name, value]) => value && finding.dataset[name] !== value);
  }
  const shown = findings.filter((finding) => !finding.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${findings.length} shown`;
}

function reveal(id) {
  const part = document.getElementById(id);
  if (!part?.matches("details")) return;
  if (part.hidden) {
    filters.reset();
    applyFilters();
  }
  part.open = true;
  part.scrollIntoView();
  part.querySelector("summary").focus();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showCell(cell) {
  document.getElementById("cell-name").textContent = cell.name;
  const rows = cell.modes.map(([mode, status, counts, numbers]) => {
    const [sign, meaning] = data.signs[status];
    const links = numbers.map((number) => {
      const finding = findings[number];
      return element("a", { href: `#${finding.id}` }, finding.querySelector(".title").textContent);
    });
    const mark = element("span", { className: `sign ${status.replace(" ", "-")}` }, sign);
    return element(
      "tr",
      {},
      element("th", {}, mode || "all"),
      element("td", { title: meaning }, mark, ` ${status}`),
      element("td", {}, counts, ...links),
    );
  });
  document.getElementById("cell-modes").replaceChildren(...rows);
  dialog.showModal();
}

async function copy(button) {
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(source);
    button.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("a, button");
  if (!control) return;
  if (control.dataset.cell) showCell(data.cells[control.dataset.cell]);
  if ("copy" in control.dataset) copy(control);
  if (control.dataset.status && filters) {
    filters.elements.status.value = control.dataset.status;
    applyFilters();
  }
  if (control.getAttribute("href")?.startsWith("#")) {
    dialog.close();
    setTimeout(() => reveal(control.hash.slice(1)));
  }
});

// Each matrix is one stop for Tab, or its hundreds of squares would all be.
document.getElementById("matrix").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from) return;
  const row = from.closest("table").rows[from.parentElement.rowIndex + step[0]];
  const next = row?.cells[from.cellIndex + step[1]]?.querySelector("button");
  event.preventDefault();
  if (!next) return;
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
});

filters?.addEventListener("input", applyFilters);
filters?.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => reveal(location.hash.slice(1)));
reveal(location.hash.slice(1));
