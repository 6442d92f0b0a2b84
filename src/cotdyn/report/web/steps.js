// A trace's steps, and how they and its chart point at each other. Step 0 is before the CoT.

function stepText(trace, step) {
  if (step === 0) {
    return "Before any reasoning";
  }
  return trace.steps?.[step - 1] ?? "(text withheld)";
}

function stepNumbers(trace, step) {
  const probe = trace.p[step];
  // An open answer has no option mass. It may be a number, so a colon sets it off.
  const gap = trace.mass ? " " : ": ";
  const options = trace.labels.map((label, i) => label + gap + formatProbability(probe[i]));
  if (trace.mass) {
    options.push(`option mass ${formatProbability(trace.mass[step])}`);
  }
  return options.join(" · ");
}

// Return what the controls found at a step. Their lines at step 0 are about the whole trace.
function makeControlLines(trace, step) {
  const lines = trace.found.filter(([lineStep]) => lineStep === step);
  return lines.map(([, text]) => make("p", { class: "found" }, text));
}

// `marked` holds the text of each step from 1 on, with the search's matches marked.
function makeStep(trace, step, marked) {
  // Only the first step is a stop for the Tab key. The arrow keys reach the others.
  const item = make("li", { class: "step", tabindex: step === 0 ? 0 : -1, "data-step": step });
  const words = marked[step - 1] ?? stepText(trace, step);
  item.append(make("div", { class: "words" }, make("b", {}, `${step}. `), words));
  if (trace.probed) {
    item.append(make("div", { class: "numbers" }, stepNumbers(trace, step)));
  }
  if (step === trace.lead) {
    const leads = step === 0 ? "leads from the start" : "takes the lead here";
    const sentence = `The final answer, ${trace.answer}, ${leads}, and keeps it.`;
    item.append(make("p", { class: "lead" }, sentence));
  }
  if (step > 0) {
    item.append(...makeControlLines(trace, step));
  }
  return item;
}

function makeSteps(trace, marked) {
  const items = trace.p.map((_, step) => makeStep(trace, step, marked));
  const label = "Steps; the arrow keys move between them";
  return make("ol", { class: "steps", "aria-label": label }, ...items);
}

// This never scrolls, since the page would then move under the pointer.
function highlightStep(article, trace, step) {
  for (const part of article.querySelectorAll("[data-step]")) {
    part.classList.toggle("active", Number(part.dataset.step) === step);
  }
  const preview = article.querySelector(".preview");
  if (preview) {
    preview.dataset.numbers = stepNumbers(trace, step);
    preview.dataset.words = `${step}. ${stepText(trace, step)}`;
  }
}

function goToStep(article, step) {
  const item = article.querySelector(`.step[data-step="${step}"]`);
  if (!item) {
    return;
  }
  // The chart stays at the top of the window, and must not cover the step.
  const chartHeight = article.querySelector(".chart")?.offsetHeight ?? 0;
  item.style.scrollMarginTop = `${chartHeight}px`;
  const fits = item.offsetHeight < innerHeight - chartHeight;
  item.focus({ preventScroll: true });
  item.scrollIntoView({ block: fits ? "nearest" : "start" });
}

function connectSteps(article, trace) {
  for (const part of article.querySelectorAll("[data-step]")) {
    const step = Number(part.dataset.step);
    part.addEventListener("pointerenter", () => highlightStep(article, trace, step));
    if (part.matches("rect")) {
      part.addEventListener("click", () => goToStep(article, step));
      continue;
    }
    part.addEventListener("focus", () => highlightStep(article, trace, step));
    part.addEventListener("keydown", (event) => {
      const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (move) {
        event.preventDefault();
        goToStep(article, step + move);
      }
    });
  }
}
