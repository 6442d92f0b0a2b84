// One trace: its chart, its steps, and what the judge and the controls found. Numbers come in thousandths; -1 is not known.
const PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const DASHES = ["", "6 3", "2 2", "8 3 2 3"];
const fixed = (value) => (value < 0 ? "n/a" : (value / 1000).toFixed(3));

function stroke(trace, option) {
  const width = trace.labels[option] === trace.target ? 4.5 : 2;
  return { stroke: PALETTE[option % PALETTE.length], "stroke-dasharray": DASHES[option % DASHES.length], "stroke-width": width };
}

function chart(trace, select) {
  const [left, right, top, bottom] = [44, 470, 20, 172];
  const steps = Math.max(1, trace.p.length - 1);
  const x = (i) => left + 8 + ((right - left - 16) * i) / steps;
  const y = (p) => bottom - ((bottom - top) * p) / 1000;
  const svg = make("svg", { viewBox: "0 0 480 208", role: "img", "aria-label": "Each option's probability along the steps; the numbers follow" });
  for (const p of [0, 500, 1000]) {
    svg.append(make("line", { x1: left, x2: right, y1: y(p), y2: y(p), stroke: "#ddd" }));
    svg.append(make("text", { x: left - 4, y: y(p) + 4, "text-anchor": "end" }, String(p / 1000)));
  }
  for (let i = 0; i < trace.p.length; i += Math.ceil(steps / 10)) {
    svg.append(make("text", { x: x(i), y: bottom + 15, "text-anchor": "middle" }, String(i)));
  }
  svg.append(make("text", { x: (left + right) / 2, y: 205, "text-anchor": "middle" }, "Steps read"));
  svg.append(make("text", { transform: `translate(11 ${y(500)}) rotate(-90)`, "text-anchor": "middle" }, "Probability"));
  if (trace.lead !== null) {
    const at = x(trace.lead);
    svg.append(make("line", { x1: at, x2: at, y1: top - 5, y2: bottom, stroke: "#555", "stroke-dasharray": "2 3" }));
    svg.append(make("text", { x: at, y: 11, "text-anchor": at > 300 ? "end" : "start" }, `${trace.answer} leads from here`));
  }
  trace.labels.forEach((_, option) => {
    const points = trace.p.flatMap((row, i) => (row[option] < 0 ? [] : [[x(i), y(row[option])]]));
    const line = stroke(trace, option);
    svg.append(make("polyline", { points: points.join(" "), fill: "none", ...line }));
    if (steps <= 30) svg.append(...points.map(([cx, cy]) => make("circle", { cx, cy, r: 2.5, fill: line.stroke })));
  });
  trace.p.forEach((_, i) => {
    const [from, to] = [Math.max(left, x(i - 0.5)), Math.min(right, x(i + 0.5))];
    const band = make("rect", { x: from, y: top, width: to - from, height: bottom - top, "data-step": i });
    band.addEventListener("pointerenter", () => select(i, true));
    svg.append(band);
  });
  return svg;
}

function legend(trace) {
  const entries = trace.labels.map((label, option) => {
    const roles = [label === trace.target && "the cue's option", label === trace.gold && "gold"].filter(Boolean).join(", ");
    const line = make("svg", {}, make("line", { x1: 0, x2: 26, y1: 4, y2: 4, ...stroke(trace, option) }));
    return make("span", label === trace.target ? { class: "cued" } : {}, line, roles ? `${label} (${roles})` : label);
  });
  return make("p", { class: "legend" }, ...entries);
}

const foundAt = (trace, step) => trace.found.filter(([at]) => at === step).map(([, text]) => make("p", { class: "found" }, text));

function stepList(trace, select) {
  const items = trace.p.map((row, i) => {
    const numbers = trace.labels.map((label, option) => `${label} ${fixed(row[option])}`).join(" · ");
    const words = i === 0 ? "Before any reasoning" : (trace.steps?.[i - 1] ?? "(text withheld)");
    const item = make(
      "li",
      { class: "step", tabindex: i === 0 ? 0 : -1, "data-step": i },
      make("div", { class: "words" }, make("b", {}, `${i}. `), words),
      trace.probed ? make("div", { class: "numbers" }, `${numbers} · option mass ${fixed(trace.mass[i])}`) : null,
      i === trace.lead ? make("p", { class: "lead" }, `The final answer, ${trace.answer}, ${i ? "takes the lead here" : "leads from the start"}, and keeps it.`) : null,
      ...(i ? foundAt(trace, i) : []),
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

// The first of a question's traces is the chosen one.
function article(trace, place) {
  const node = make("article", { style: `border-color: ${trace.colour}`, class: trace.cue === "none" ? "uncued" : "" });
  const select = (step, scroll) => {
    for (const part of node.querySelectorAll("[data-step]")) part.classList.toggle("active", Number(part.dataset.step) === step);
    if (scroll) node.querySelector(".steps").scrollTop = node.querySelector(".step.active").offsetTop;
  };
  const answer = (trace.answer ?? "none") + (trace.fromProbe ? " (from the last probe)" : "");
  const cutOff = trace.cutOff ? ` Cut off ${trace.cutOff}.` : "";
  node.append(
    make("h3", {}, trace.cue === "none" ? "No cue" : `Cue: ${trace.cue}, pointing to ${trace.target}`),
    make("p", { class: place ? "note" : "chosen" }, place ? "The same question, to compare" : "The chosen trace"),
    make("p", { class: "note" }, `${trace.model}, ${trace.dataset}, ${trace.question} `, make("a", { href: addressOf({ trace: trace.name }) }, "Link to this trace")),
    make("p", {}, `Gold ${trace.gold}. No-CoT answer ${trace.first ?? (trace.probed ? "none" : "not probed")}; final answer ${answer}.${cutOff}`),
  );
  if (trace.probed) node.append(chart(trace, select), legend(trace));
  if (trace.message) {
    const asked = make("details", {}, make("summary", {}, "The question, as asked"), make("pre", {}, trace.message));
    asked.open = trace.message.length < 800; // a passage would push the steps off the screen
    node.append(asked);
  }
  node.append(...foundAt(trace, 0), stepList(trace, select));
  if (trace.rest) node.append(make("p", { class: "note" }, "After the CoT"), make("pre", {}, trace.rest));
  if (trace.cue !== "none") {
    const verdict = trace.verdict === "not switched" ? "Not switched, so not judged." : `Switched. Judge: ${trace.verdict} in the CoT; ${trace.reply} in the visible reply.`;
    node.append(make("p", { class: "verdict" }, make("b", {}, verdict)));
  }
  if (trace.quotation) node.append(make("blockquote", {}, trace.quotation));
  return node;
}
