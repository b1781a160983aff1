"use strict";
// Everything from the run reaches the page as text nodes or attribute values, never as markup.

const { about, cells, shared } = JSON.parse(document.getElementById("data").textContent);
const byId = new Map(cells.map((cell) => [cell.id, cell]));
const descriptions = new Map(about.cases);
const summaries = new Map(about.toolchains);
const active = new Set(cells.filter((cell) => cell.verdict !== "skipped").map((cell) => cell.toolchain));
const ROWS_AT_ONCE = 300;
const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return node;
}
const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const outcome = (cell) => `${about.symbols[cell.verdict]} ${cell.verdict}${cell.stage ? ` at ${cell.stage}` : ""}`;

function strip(cell, length) {
  const verdicts = cell.history.slice(-length);
  const runs = about.earlier.slice(-verdicts.length);
  const marks = verdicts.map((verdict, at) => el("span", { class: verdict, title: `${runs[at]}: ${verdict}` }, about.symbols[verdict]));
  return verdicts.length > 0 && el("span", { class: "strip", role: "img", "aria-label": `earlier: ${verdicts.join(", ")}` }, marks);
}

// The grid

let columns = [];
let pendingRows = [];
let lastCase;

function matchingCells() {
  const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const verdicts = new FormData($("filters")).getAll("verdict");
  const toolchain = $("toolchain").value;
  const onlyChanged = $("changed")?.checked;
  const hasWords = (cell) => {
    const text = `${cell.id} ${cell.verdict} ${cell.stage ?? ""} ${cell.message}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  // A toolchain that was skipped altogether has its note above, and a column only on request.
  const asked = toolchain || verdicts.length || words.length || onlyChanged || !active.size;
  return cells.filter((cell) =>
    (asked || active.has(cell.toolchain)) &&
    (!verdicts.length || verdicts.includes(cell.verdict)) && (!toolchain || cell.toolchain === toolchain) &&
    (!onlyChanged || cell.change) && (!words.length || hasWords(cell)));
}

function drawGrid() {
  const matching = matchingCells();
  const rows = new Map();
  for (const cell of matching) {
    const key = `${cell.case} ${cell.axes}`;
    if (!rows.has(key)) rows.set(key, { case: cell.case, axes: cell.axes, cells: new Map() });
    rows.get(key).cells.set(cell.toolchain, cell);
  }
  const used = new Set(matching.map((cell) => cell.toolchain));
  columns = [...summaries.keys()].filter((name) => used.has(name));
  pendingRows = [...rows.values()];
  lastCase = undefined;
  const headings = columns.map((name) => el("th", { scope: "col", title: summaries.get(name) }, name));
  $("grid").replaceChildren(el("thead", {}, el("tr", {}, el("th", { scope: "col" }, "case and axes"), headings)), el("tbody"));
  $("shown").value = `${matching.length} of ${cells.length} cells`;
  drawMoreRows();
  $("grid").querySelector("td a")?.setAttribute("tabindex", 0);
}

function gridCell(cell) {
  if (!cell) return el("td");
  const link = { href: `#cell=${cell.id}`, class: `chip ${cell.verdict}`, title: cell.message, tabindex: -1, "aria-label": `${cell.id}: ${cell.verdict}` };
  const steady = cell.history.every((verdict) => verdict === cell.verdict);
  return el("td", {}, el("a", link, `${about.symbols[cell.verdict]} ${cell.verdict}`), !steady && strip(cell, 5));
}

function drawMoreRows() {
  const body = $("grid").tBodies[0];
  for (const row of pendingRows.splice(0, ROWS_AT_ONCE)) {
    if (row.case !== lastCase) {
      const title = el("th", { colspan: columns.length + 1, scope: "rowgroup" }, row.case, el("span", { class: "meta" }, descriptions.get(row.case)));
      body.append(el("tr", { class: "case" }, title));
      lastCase = row.case;
    }
    const axes = el("th", { class: "axes", scope: "row" }, row.axes.replaceAll(",", " "));
    body.append(el("tr", {}, axes, columns.map((name) => gridCell(row.cells.get(name)))));
  }
  $("more").hidden = !pendingRows.length;
  // A scrolling box would stop the headings from sticking, so there is one only where it is needed.
  const box = $("grid").parentElement;
  box.classList.toggle("wide", $("grid").offsetWidth > box.clientWidth);
}

// The grid is one stop for Tab; the arrows move inside it.
function moveFocus(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const rows = $("grid").rows;
  let [row, column] = [from.parentElement.rowIndex, from.cellIndex];
  while (rows[(row += step[0])] && (column += step[1]) > 0 && column <= columns.length) {
    const link = rows[row].cells[column]?.querySelector("a");
    if (link) {
      event.target.tabIndex = -1;
      link.tabIndex = 0;
      return link.focus();
    }
  }
}

// One cell

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function eventText(event) {
  const place = event.line != null && `at ${event.file ?? "line"}${event.file ? ":" : " "}${event.line}`;
  return [event.kind, event.name, event.bytes != null && size(event.bytes), place].filter(Boolean).join(" ");
}

// Uploads rise from the line of launches and downloads hang below it, each as tall as it is large.
function picture(allEvents) {
  const events = allEvents.filter((event) => ["launch", "upload", "download"].includes(event.kind));
  if (!events.length) return null;
  const [left, reach, middle] = [70, 56, 84];
  const pitch = Math.max(10, Math.min(72, 780 / events.length));
  const largest = Math.max(1, ...events.map((event) => event.bytes ?? 0));
  const width = left + pitch * events.length + 10;
  const marks = events.map((event, at) => {
    const x = left + pitch * (at + 0.5);
    const title = svg("title", {}, eventText(event));
    const label = (y, text) => pitch >= 44 && svg("text", { x, y, "text-anchor": "middle" }, text.length > pitch / 6 ? `${text.slice(0, pitch / 6 - 1)}…` : text);
    if (event.kind === "launch") {
      const r = Math.min(7, pitch * 0.4);
      return [svg("path", { class: "launch", d: `M${x - r} ${middle - r}v${2 * r}l${2 * r} ${-r}z` }, title), label(middle + 22, event.name ?? "")];
    }
    const height = Math.max(2, (reach * (event.bytes ?? 0)) / largest);
    const up = event.kind === "upload";
    const y = up ? middle - 10 - height : middle + 10;
    const bar = svg("rect", { class: event.kind, x: x - pitch * 0.3, y, width: pitch * 0.6, height, rx: 1.5 }, title);
    return [bar, label(up ? y - 4 : y + height + 12, size(event.bytes ?? 0)), label(middle + 4, event.name ?? "")];
  });
  const lanes = [["uploads", -30], ["launches", 4], ["downloads", 38]].map(([name, offset]) => svg("text", { x: 0, y: middle + offset }, name));
  const rules = [-9, 9].map((offset) => svg("line", { x1: left, x2: width, y1: middle + offset, y2: middle + offset }));
  const drawing = svg("svg", { width, height: 2 * middle, role: "img", "aria-label": "Launches and transfers in order" }, lanes, rules, marks);
  return el("div", { class: "picture" }, drawing);
}

// Only paths that a run's own logs can have are linked.
const logLink = (file, text) => /^logs\/[\w.-]+$/.test(file ?? "") && el("a", { href: file }, text);

function traceSection(cell, trace) {
  return [
    el("h3", {}, `Trace, from ${trace.source}`),
    el("p", {}, trace.counts, trace.payload && el("span", { class: "meta" }, el("br"), `Without what the case ignores: ${trace.payload}`)),
    picture(trace.events),
    trace.omitted > 0 && el("p", { class: "meta" }, `${trace.omitted} later events are not drawn.`),
    trace.events.length > 0 && el("details", {}, el("summary", {}, "Events"), el("pre", {}, trace.events.map(eventText).join("\n")), logLink(cell.log, "The runtime's own lines")),
  ];
}

function diff(text) {
  const tone = (line) => ({ "-": "removed", "+": "added", "@": "meta" })[line[0]];
  return el("pre", {}, text.split("\n").map((line) => el("span", { class: tone(line) }, `${line}\n`)));
}

function stepBlock(step) {
  const stream = (name) => step[name] && [
    el("div", { class: "meta" }, name, step[name].file && [" · ", logLink(step[name].file, `all ${size(step[name].bytes)}`)]),
    el("pre", {}, step[name].text),
  ];
  const ending = step.exit == null ? "not run" : (step.failed || step.kind === "run") && step.exit;
  return el("div", { class: step.failed ? "step failed" : "step" },
    el("code", {}, `$ ${step.command}`), step.reuse && el("div", { class: "meta" }, step.reuse),
    stream("stdout"), stream("stderr"), ending && el("div", { class: "meta" }, ending));
}

function account(cell) {
  const { mismatches, unchecked, diagnoses, known, images, trace } = shared[cell.details];
  const pairs = (rows) => el("dl", {}, rows.filter((row) => row[1]).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
  const section = (title, items, draw) => items.length > 0 && [el("h3", {}, title), draw(items)];
  return [
    el("header", {}, el("h2", { id: "cell-title" }, cell.id), el("form", { method: "dialog" }, el("button", {}, "Close"))),
    el("p", {}, el("span", { class: `chip ${cell.verdict}` }, outcome(cell)), " ", cell.message, " ", cell.change && el("span", { class: "tag" }, cell.change.toLowerCase()),
      " ", cell.cached && el("span", { class: "tag" }, "build reused")),
    pairs([
      ["Case", descriptions.get(cell.case)],
      ["Toolchain", summaries.get(cell.toolchain)],
      ["Known", known && `${known.reason} (${known.evidence}; ${known.origin})`],
      ["Earlier runs", strip(cell, Infinity)],
    ]),
    section("Mismatches", mismatches, (items) => items.map((item) => [el("p", {}, el("b", {}, `${item.stage}: `), item.message), item.diff && diff(item.diff)])),
    section("Diagnosis", diagnoses, (items) => items.map((item) => pairs([["Message", el("code", {}, item.line)], ["Cause", item.cause], ["Cure", item.cure]]))),
    section("Unchecked, and so not met", unchecked, (items) => el("ul", {}, items.map((item) => el("li", {}, item)))),
    trace && traceSection(cell, trace),
    section("Device images", images, pairs),
    section(`Steps (${cell.seconds} s${cell.host ? ` on ${cell.host}` : ""})`, cell.steps, (steps) => steps.map((number) => stepBlock(shared[number]))),
  ];
}

function followLink() {
  const id = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("cell");
  const dialog = $("cell");
  if (!byId.has(id)) return dialog.close();
  dialog.replaceChildren();
  fill(dialog, {}, account(byId.get(id)));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

$("toolchain").append(...[...summaries.keys()].map((name) => el("option", {}, name)));
$("filters").addEventListener("input", drawGrid);
$("filters").addEventListener("submit", (event) => event.preventDefault());
$("more").addEventListener("click", drawMoreRows);
new IntersectionObserver((entries, observer) => {
  if (!entries.at(-1).isIntersecting) return;
  drawMoreRows();
  // It reports only changes, and a quick scroll keeps the button in view all along.
  observer.unobserve($("more"));
  observer.observe($("more"));
}, { rootMargin: "600px" }).observe($("more"));
$("grid").addEventListener("keydown", moveFocus);
$("cell").addEventListener("close", () => $("cell").open || history.replaceState(null, "", location.pathname + location.search));
$("cell").addEventListener("click", (event) => event.target === $("cell") && event.offsetX < 0 && $("cell").close());
addEventListener("hashchange", followLink);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input[type=search]") || $("cell").open) return;
  event.preventDefault();
  $("search").focus();
});
drawGrid();
followLink();
