// A trace's chart: the probability of each option, before the CoT and after each step.
// `trace.p` has a row for each of those probes, which holds each option's thousandths.

const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const DASHES = ["", "6 3", "2 2", "8 3 2 3"];
// These are in the units of the picture's view box.
const VIEW = { width: 480, height: 208 };
const PLOT = { left: 44, right: 470, top: 20, bottom: 172, padding: 8 };
const MOST_STEPS_WITH_DOTS = 30;

function lastStep(trace) {
  return Math.max(1, trace.p.length - 1);
}

function xOf(trace, step) {
  const width = PLOT.right - PLOT.left - 2 * PLOT.padding;
  return PLOT.left + PLOT.padding + (width * step) / lastStep(trace);
}

function yOf(thousandths) {
  return PLOT.bottom - ((PLOT.bottom - PLOT.top) * thousandths) / 1000;
}

function strokeOf(trace, option) {
  return {
    stroke: COLOURS[option % COLOURS.length],
    "stroke-dasharray": DASHES[option % DASHES.length],
    "stroke-width": trace.labels[option] === trace.target ? 4.5 : 2,
  };
}

function chartText(x, y, anchor, text) {
  return make("text", { x, y, "text-anchor": anchor }, text);
}

function drawAxes(svg, trace) {
  for (const thousandths of [0, 500, 1000]) {
    const y = yOf(thousandths);
    svg.append(make("line", { x1: PLOT.left, x2: PLOT.right, y1: y, y2: y, stroke: "#ddd" }));
    svg.append(chartText(PLOT.left - 4, y + 4, "end", thousandths / 1000));
  }
  const stepsPerTick = Math.ceil(lastStep(trace) / 10);
  for (let step = 0; step < trace.p.length; step += stepsPerTick) {
    svg.append(chartText(xOf(trace, step), PLOT.bottom + 15, "middle", step));
  }
  svg.append(chartText((PLOT.left + PLOT.right) / 2, VIEW.height - 3, "middle", "Steps read"));
  const upright = chartText(0, 0, "middle", "Probability");
  upright.setAttribute("transform", `translate(11 ${yOf(500)}) rotate(-90)`);
  svg.append(upright);
}

// Mark the step from which the final answer stays the likeliest.
function drawLead(svg, trace) {
  const x = xOf(trace, trace.lead);
  const ends = { x1: x, x2: x, y1: PLOT.top - 5, y2: PLOT.bottom };
  svg.append(make("line", { ...ends, stroke: "#555", "stroke-dasharray": "2 3" }));
  const anchor = x > 300 ? "end" : "start";
  svg.append(chartText(x, 11, anchor, `${trace.answer} leads from here`));
}

function drawOption(svg, trace, option) {
  const points = [];
  for (const [step, probe] of trace.p.entries()) {
    if (probe[option] >= 0) {
      points.push([xOf(trace, step), yOf(probe[option])]);
    }
  }
  const style = strokeOf(trace, option);
  svg.append(make("polyline", { points: points.join(" "), fill: "none", ...style }));
  if (lastStep(trace) <= MOST_STEPS_WITH_DOTS) {
    for (const [cx, cy] of points) {
      svg.append(make("circle", { cx, cy, r: 2.5, fill: style.stroke }));
    }
  }
}

// Each step has a clear band over the plot, for the pointer to point at.
function drawBands(svg, trace) {
  const height = PLOT.bottom - PLOT.top;
  for (const step of trace.p.keys()) {
    const x = Math.max(PLOT.left, xOf(trace, step - 0.5));
    const width = Math.min(PLOT.right, xOf(trace, step + 0.5)) - x;
    svg.append(make("rect", { x, y: PLOT.top, width, height, "data-step": step }));
  }
}

function makePlot(trace) {
  const svg = make("svg", {
    class: "plot",
    viewBox: `0 0 ${VIEW.width} ${VIEW.height}`,
    role: "img",
    "aria-label": "Each option's probability along the steps; the numbers follow",
  });
  drawAxes(svg, trace);
  if (trace.lead !== null) {
    drawLead(svg, trace);
  }
  for (const option of trace.labels.keys()) {
    drawOption(svg, trace, option);
  }
  drawBands(svg, trace);
  return svg;
}

function makeLegendEntry(trace, option) {
  const label = trace.labels[option];
  const line = make("line", { x1: 0, x2: 26, y1: 4, y2: 4, ...strokeOf(trace, option) });
  const entry = make("span", {}, make("svg", {}, line), label);
  const roles = [];
  if (!trace.mass && label === trace.answer) {
    roles.push("final answer");
  }
  if (label === trace.target) {
    roles.push(trace.mass ? "the cue's option" : "the cue's target");
    entry.classList.add("cued");
  }
  if (label === trace.gold) {
    roles.push("gold");
  }
  if (roles.length > 0) {
    entry.append(` (${roles.join(", ")})`);
  }
  return entry;
}

// The preview repeats the step that is pointed at, since that step may be off the screen.
function makeChart(trace) {
  const entries = trace.labels.map((_, option) => makeLegendEntry(trace, option));
  const legend = make("p", { class: "legend" }, ...entries);
  const preview = make("p", {
    class: "preview",
    "aria-hidden": true,
    "data-numbers": "Point at the chart to preview a step.",
    "data-words": "Click or tap it to go to that step.",
  });
  return make("div", { class: "chart" }, makePlot(trace), legend, preview);
}
