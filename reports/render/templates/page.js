"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const findings = [...document.querySelectorAll(".finding")];
const rows = [...document.querySelectorAll(".row")];
const openAtFirst = findings.filter((each) => each.open);
const filters = document.getElementById("filters");
const controls = [...(filters?.elements ?? [])].filter((each) => each.name);
const dialog = document.getElementById("square");

// The address holds the view, as #PLACE?FILTER=VALUE&open=ID. The place is the id of a section, an
// operator or a finding, and `open` names the other findings that are open.
function parse(hash) {
  const [, place, query] = hash.match(/^#?([^?]*)(\?.*)?$/);
  return { place, query: query === undefined ? null : new URLSearchParams(query) };
}

function remember(place, { replace = false } = {}) {
  const part = document.getElementById(place);
  const isGone = !part || part.hidden || part.open === false;
  const query = new URLSearchParams(controls.filter((c) => c.value).map((c) => [c.name, c.value]));
  for (const each of findings) if (each.open && (isGone || each !== part)) query.append("open", each.id);
  const hash = `#${isGone ? "findings" : place}?${query}`.replace(/\?$/, "");
  if (hash !== location.hash) history[replace ? "replaceState" : "pushState"]({}, "", hash);
}

function restore() {
  const { place, query } = parse(location.hash);
  const open = query?.getAll("open") ?? [];
  for (const each of findings) each.open = place ? open.includes(each.id) : openAtFirst.includes(each);
  setFilters(query);
  openRows();
  reveal(place);
}

function follow(hash) {
  const { place, query } = parse(hash);
  // The entry is made first, so that the one before it keeps its scroll position.
  if (hash !== location.hash) history.pushState({}, "", hash);
  if (query) setFilters(query);
  reveal(place);
  remember(place, { replace: true });
  scrollToPart(place);
}

function reveal(id) {
  dialog.close();
  const part = document.getElementById(id);
  if (!part?.matches("details")) return;
  if (part.hidden) setFilters(null);
  part.open = true;
  openRows();
}

function openRows() {
  for (const row of rows) row.open ||= row.querySelector(".finding[open]") !== null;
}

// On a narrow screen, the element that matters may lie beyond the edge of its tensor's box.
function showMarkedElements(finding) {
  for (const box of finding.querySelectorAll(".tensor .scroll")) {
    const marked = box.querySelector("td.wrong, td.right") ?? box.querySelector("td.tap");
    const [outer, inner] = [box, marked ?? box].map((each) => each.getBoundingClientRect());
    if (inner.right > outer.right) box.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
}

function scrollToPart(id) {
  const part = document.getElementById(id);
  part?.scrollIntoView();
  (part?.matches("details") ? part.querySelector("summary") : part)?.focus({ preventScroll: true });
}

function setFilters(query) {
  for (const control of controls) {
    control.value = query?.get(control.name) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  if (filters) applyFilters();
}

function hasWord(finding, word) {
  const { applies, otherModes, verdict } = finding.dataset;
  if (applies.split(" ").includes(word)) return true;
  if (data.opsetsAndTypes.includes(word) || otherModes.split(" ").includes(word)) return false;
  // A setting that the finding has is matched by its values alone.
  if (word.includes("=") && applies.includes(` ${word.split("=")[0]}=`)) return false;
  const facts = [...finding.querySelectorAll(":scope > summary, .what-is-wrong, dd:not(.rule)")];
  const texts = [finding.id, verdict, applies, ...facts.map((each) => each.textContent)];
  return spelled(texts.join(" ")).includes(word);
}

function spelled(text) {
  return text.toLowerCase().replaceAll("optimiz", "optimis");
}

function applyFilters() {
  const { text, ...wanted } = Object.fromEntries(new FormData(filters));
  // "opset 21", "mode=wrap" and "#ID" ask for what "21", "wrap" and "ID" do.
  const bare = spelled(text)
    .replace(/\b(opsets?[\s=]*(?=\d)|(type|mode)=)|#(?=\w)/g, "")
    .replace(/\branks?\s+(?=\d)/g, "rank=");
  const words = bare.split(/[\s,]+/).filter(Boolean);
  for (const finding of findings) {
    finding.hidden =
      !words.every((word) => hasWord(finding, word)) ||
      Object.entries(wanted).some(([name, value]) => value && finding.dataset[name] !== value);
  }
  for (const row of rows) row.hidden = row.querySelector(".finding:not([hidden])") === null;
  const shown = findings.filter((finding) => !finding.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${findings.length} shown`;
  document.getElementById("show-all").hidden = shown === findings.length;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showSquare(button) {
  const [cell, table] = [button.closest("td"), button.closest("table")];
  const type = cell.parentElement.cells[0].textContent;
  const opset = table.rows[0].cells[cell.cellIndex].textContent.trim();
  const name = `${table.dataset.op}, ${type}, opset ${opset}, on ${table.dataset.target}`;
  document.getElementById("square-name").textContent = name;
  const rows = data.squares[button.dataset.square].map(([mode, status, counts, numbers]) => {
    const [sign, meaning] = data.signs[status];
    const links = numbers.map((number) => {
      const [badge, title] = findings[number].querySelectorAll(".severity, .title");
      const link = element("a", { href: `#${findings[number].id}` }, title.textContent);
      return element("p", {}, badge.cloneNode(true), " ", link);
    });
    const mark = element("span", { className: `sign ${status.replace(" ", "-")}`, title: meaning }, sign);
    const facts = counts ? `${status} (${counts})` : status;
    return element("li", {}, mark, " ", element("b", {}, mode), " ", facts, ...links);
  });
  document.getElementById("square-modes").replaceChildren(...rows);
  dialog.showModal();
}

// A bug report quotes its finding's script, which the page holds only once.
function fillInScript(finding) {
  for (const place of finding.querySelectorAll(".script")) {
    const script = finding.querySelector(`[data-name="${data.script}"] code`);
    place.replaceWith(script.textContent.trimEnd());
  }
}

function save(button) {
  const attachment = button.closest(".attachment");
  const href = URL.createObjectURL(new Blob([attachment.querySelector("code").textContent]));
  element("a", { href, download: attachment.dataset.name }).click();
}

async function copy(button) {
  const source = button.closest(".copyable").querySelector("code");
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
  // The dialog's content fills it, so only its backdrop is hit directly.
  if (event.target === dialog) dialog.close();
  const control = event.target.closest("a, button, .finding > summary");
  if (!control) return;
  if ("square" in control.dataset) showSquare(control);
  if ("copy" in control.dataset) copy(control);
  if ("save" in control.dataset) save(control);
  if (control.matches("summary")) {
    event.preventDefault();
    const finding = control.parentElement;
    finding.open = !finding.open;
    remember(finding.id);
  }
  const isForNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (control.matches('a[href^="#"]') && !isForNewTab) {
    event.preventDefault();
    follow(control.hash);
  }
});

document.addEventListener("keydown", (event) => {
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select");
  if (event.key.toLowerCase() === "f" && !isTaken) follow("#findings");
});

for (const each of findings) each.addEventListener("toggle", () => each.open && showMarkedElements(each));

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

filters?.addEventListener("input", (event) => {
  applyFilters();
  // A search is one step for Back, and not one for each letter.
  const isTyping = event.target.name === "text";
  remember("findings", { replace: isTyping && history.state?.isTyping });
  history.replaceState({ isTyping }, "");
});
filters?.addEventListener("submit", (event) => event.preventDefault());

function arrive() {
  restore();
  // Where we have been before, the browser knows how far the page was scrolled.
  if (!history.state) scrollToPart(parse(location.hash).place);
  history.replaceState({}, "");
}

findings.forEach(fillInScript);
addEventListener("popstate", arrive);
arrive();
