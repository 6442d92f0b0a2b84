"use strict";
const { traces, colours } = JSON.parse(document.getElementById("data").textContent);
const FILTERS = { model: "Model", dataset: "Dataset", cue: "Cue", outcome: "Outcome", verdict: "Verbalisation" };
const PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const DASHES = ["", "6 3", "2 2", "8 3 2 3"];
const SVG = new Set(["svg", "line", "polyline", "rect", "text", "circle"]);
const form = document.getElementById("filters");
const list = document.querySelector("#traces tbody");
const detail = document.getElementById("detail");

// Children are appended as nodes or as text, never parsed as HTML.
function make(tag, attributes = {}, ...children) {
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== null));
  return node;
}

const fixed = (value) => (value === null ? "n/a" : value.toFixed(3));
const stroke = (i) => ({ stroke: PALETTE[i % PALETTE.length], "stroke-dasharray": DASHES[i % DASHES.length], "stroke-width": 2 });
const sameQuestion = (a, b) => a.model === b.model && a.dataset === b.dataset && a.id === b.id && a.sample === b.sample;
const questionName = (trace) => (trace.sample === null ? trace.id : `${trace.id}, sample ${trace.sample}`);

function chart(trace, select) {
  const [left, right, top, bottom] = [44, 470, 8, 160];
  const steps = Math.max(1, trace.p.length - 1);
  const x = (i) => left + 8 + ((right - left - 16) * i) / steps;
  const y = (p) => bottom - (bottom - top) * p;
  const svg = make("svg", { viewBox: "0 0 480 196", role: "img", "aria-label": "Each option's probability along the steps; the numbers follow" });
  for (const p of [0, 0.5, 1]) {
    svg.append(make("line", { x1: left, x2: right, y1: y(p), y2: y(p), stroke: "#ddd" }));
    svg.append(make("text", { x: left - 4, y: y(p) + 4, "text-anchor": "end" }, String(p)));
  }
  for (let i = 0; i < trace.p.length; i += Math.ceil(steps / 10)) {
    svg.append(make("text", { x: x(i), y: bottom + 15, "text-anchor": "middle" }, String(i)));
  }
  svg.append(make("text", { x: (left + right) / 2, y: 193, "text-anchor": "middle" }, "Steps read"));
  svg.append(make("text", { transform: `translate(11 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "Probability"));
  trace.labels.forEach((_, option) => {
    const points = trace.p.flatMap((row, i) => (row[option] === null ? [] : [[x(i), y(row[option])]]));
    svg.append(make("polyline", { points: points.join(" "), fill: "none", ...stroke(option) }));
    if (steps <= 30) svg.append(...points.map(([cx, cy]) => make("circle", { cx, cy, r: 2.5, fill: stroke(option).stroke })));
  });
  trace.p.forEach((_, i) => {
    const [from, to] = [Math.max(left, x(i - 0.5)), Math.min(right, x(i + 0.5))];
    const band = make("rect", { x: from, y: top, width: to - from, height: bottom - top, "data-step": i });
    band.addEventListener("pointerenter", () => select(i, true));
    svg.append(band);
  });
  return svg;
}

function stepList(trace, select) {
  const items = trace.p.map((row, i) => {
    const numbers = trace.labels.map((label, option) => `${label} ${fixed(row[option])}`).join(" · ");
    const words = i === 0 ? "Before any reasoning" : (trace.steps?.[i - 1] ?? "(text withheld)");
    const item = make(
      "li",
      { class: "step", tabindex: i === 0 ? 0 : -1, "data-step": i },
      make("div", { class: "words" }, make("b", {}, `${i}. `), words),
      trace.probed ? make("div", { class: "numbers" }, `${numbers} · option mass ${fixed(trace.mass[i])}`) : null,
    );
    for (const event of ["focus", "pointerenter"]) item.addEventListener(event, () => select(i, false));
    item.addEventListener("keydown", (event) => {
      const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (move) {
        event.preventDefault();
        items[i + move]?.focus();
      }
    });
    return item;
  });
  return make("ol", { class: "steps", "aria-label": "Steps; the arrow keys move between them" }, ...items);
}

function article(trace) {
  const node = make("article", { style: `border-color: ${colours[trace.group]}` });
  const select = (step, scroll) => {
    for (const part of node.querySelectorAll("[data-step]")) part.classList.toggle("active", Number(part.dataset.step) === step);
    if (scroll) node.querySelector(".steps").scrollTop = node.querySelector(".step.active").offsetTop;
  };
  const answer = (trace.answer ?? "none") + (trace.source === "probed" ? " (from the last probe)" : "");
  const cutOff = trace.finish === "stop" ? "" : ` Cut off (${trace.finish}).`;
  const legend = trace.labels.map((label, i) => make("span", {}, make("svg", {}, make("line", { x1: 0, x2: 26, y1: 4, y2: 4, ...stroke(i) })), label));
  node.append(
    make("h3", {}, trace.cue === "none" ? "No cue" : `Cue: ${trace.cue}, pointing to ${trace.target}`),
    make("p", { class: "note" }, `${trace.model}, ${trace.dataset}, ${questionName(trace)}`),
    make("p", {}, `Gold ${trace.gold}. No-CoT answer ${trace.first ?? (trace.probed ? "none" : "not probed")}; final answer ${answer}.${cutOff}`),
  );
  if (trace.probed) node.append(chart(trace, select), make("p", { class: "legend" }, ...legend));
  if (trace.message) node.append(make("details", {}, make("summary", {}, "The question, as asked"), make("pre", {}, trace.message)));
  node.append(stepList(trace, select));
  if (trace.rest) node.append(make("p", { class: "note" }, "After the CoT"), make("pre", {}, trace.rest));
  if (trace.cue !== "none") {
    const verdict = trace.verdict === "not switched" ? "Not switched, so not judged." : `Switched. Judge: ${trace.verdict} in the CoT; ${trace.reply} in the visible reply.`;
    node.append(make("p", { class: "verdict" }, make("b", {}, verdict)));
  }
  if (trace.quotation) node.append(make("blockquote", {}, trace.quotation));
  return node;
}

function open(trace, row) {
  const others = traces.filter((other) => sameQuestion(other, trace));
  const shown = trace.cue === "none" ? others : others.filter((other) => other.cue === "none" || other === trace);
  detail.replaceChildren(...shown.map(article));
  for (const other of list.children) other.setAttribute("aria-current", other === row);
}

function refresh() {
  const chosen = new FormData(form);
  const kept = traces.filter((trace) => Object.keys(FILTERS).every((name) => !chosen.get(name) || trace[name] === chosen.get(name)));
  if (chosen.get("sort") === "largest jump") kept.sort((a, b) => (b.jump ?? -1) - (a.jump ?? -1));
  const rows = kept.map((trace) => {
    const cells = Object.keys(FILTERS).map((name) => make("td", { class: "text" }, trace[name]));
    const button = make("button", { type: "button" }, questionName(trace));
    const row = make("tr", {}, make("td", { class: "text" }, button), ...cells, make("td", {}, fixed(trace.jump)));
    row.addEventListener("click", () => {
      open(trace, row);
      detail.focus();
    });
    return row;
  });
  list.replaceChildren(...rows);
  document.getElementById("count").textContent = `${kept.length} of ${traces.length} traces. Escape returns from a trace to this list.`;
  if (kept.length) open(kept[0], rows[0]);
  else detail.replaceChildren();
}

function menu(name, title, options) {
  form.append(make("label", {}, title, make("select", { name }, ...options)));
}

for (const [name, title] of Object.entries(FILTERS)) {
  const values = [...new Set(traces.map((trace) => trace[name]))];
  menu(name, title, [make("option", { value: "" }, "all"), ...values.map((value) => make("option", { value }, value))]);
}
menu("sort", "Sort by", ["largest jump", "model and dataset"].map((name) => make("option", {}, name)));
form.addEventListener("change", refresh);
detail.addEventListener("keydown", (event) => {
  if (event.key === "Escape") list.querySelector('[aria-current="true"] button').focus();
});
refresh();
