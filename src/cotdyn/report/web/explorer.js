// The explorer. The address is its only state: every control changes the address, and
// `drawExplorer` then shows what the address says.

const TYPING_PAUSE_MS = 250;

const countLine = document.getElementById("count");
const detail = document.getElementById("detail");

// This is the result of the last search that finished. `filters` holds its filters as JSON.
let selection = { filters: "", traces: [], patterns: [] };
// These are the trace that `detail` shows, and the patterns that are marked in it.
let shownDetail = {};
// Loading takes time, so a drawing stops as soon as a later one has begun.
let drawingsBegun = 0;

function showProgress(share, found) {
  const percent = Math.floor(100 * share);
  countLine.textContent = `Searching: ${percent}%, with ${formatCount(found)} found so far.`;
}

function showCount() {
  const count = `${formatCount(selection.traces.length)} of ${formatCount(allTraces.length)}`;
  const keys = "Arrow keys move through the list; Escape returns to it.";
  countLine.textContent = `${count} traces. ${keys}`;
}

async function updateSelection(filters, isLatest) {
  if (JSON.stringify(filters) === selection.filters) {
    return;
  }
  const result = await searchTraces(tracesPassing(filters), filters.q, isLatest, showProgress);
  if (isLatest()) {
    selection = {
      filters: JSON.stringify(filters),
      traces: sortedTraces(result.found, filters.sort),
      patterns: result.patterns,
    };
  }
}

function updateTraceLinks(filters) {
  for (const link of detail.querySelectorAll("a[data-trace]")) {
    link.href = addressOf({ ...filters, trace: link.dataset.trace });
  }
}

function clearDetail(...notices) {
  detail.replaceChildren(...notices);
  shownDetail = {};
}

// The chosen trace comes first, so a phone shows it first. A wide screen puts the uncued one on
// the left.
async function drawDetail(chosen, filters, isLatest) {
  const patterns = selection.patterns;
  if (chosen === shownDetail.chosen && patterns === shownDetail.patterns) {
    return;
  }
  const traces = await Promise.all([chosen, ...twinsOf(chosen)].map(withContents));
  if (isLatest()) {
    detail.replaceChildren(...traces.map((trace, i) => makeArticle(trace, i === 0, patterns)));
    shownDetail = { chosen, patterns };
    updateTraceLinks(filters);
  }
}

async function drawSettings(settings, isLatest) {
  showFilters(settings);
  const filters = readFilters();
  updateTraceLinks(filters);
  await updateSelection(filters, isLatest);
  if (!isLatest()) {
    return;
  }

  const chosen = settings.trace ? traceNamed(settings.trace) : selection.traces[0];
  drawList(selection.traces, chosen);
  showCount();
  if (chosen) {
    await drawDetail(chosen, filters, isLatest);
  } else if (settings.trace) {
    clearDetail(makeDeadLinkNotice(settings.trace));
  } else {
    clearDetail();
  }
}

async function drawExplorer() {
  drawingsBegun += 1;
  const drawing = drawingsBegun;
  const isLatest = () => drawing === drawingsBegun;
  try {
    await drawSettings(readAddress(), isLatest);
  } catch (error) {
    if (isLatest()) {
      countLine.textContent = error.message;
      clearDetail();
    }
  }
}

function chooseTrace(trace, series) {
  changeAddress({ trace: nameOf(trace) }, series);
  return drawExplorer();
}

function applyFilters(series) {
  changeAddress({ ...readFilters(), trace: "" }, series);
  drawExplorer();
}

let typingTimer;
filterForm.addEventListener("input", (event) => {
  clearTimeout(typingTimer);
  if (event.target.name === "q") {
    typingTimer = setTimeout(() => applyFilters("typing"), TYPING_PAUSE_MS);
  } else {
    applyFilters();
  }
});
filterForm.addEventListener("submit", (event) => event.preventDefault());

listBody.addEventListener("click", async (event) => {
  // A drag from one row to another ends in a click that is in neither.
  if (!event.target.closest("tr")) {
    return;
  }
  await chooseTrace(listed.traces[positionOf(event.target)]);
  detail.focus({ preventScroll: true });
  if (detail.getBoundingClientRect().top > innerHeight / 2) {
    detail.scrollIntoView();
  }
});

listBody.addEventListener("keydown", (event) => {
  const trace = traceAfterKey(positionOf(event.target), event.key);
  if (trace) {
    event.preventDefault();
    chooseTrace(trace, "arrows");
  }
});

for (const button of pager.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    chooseTrace(listed.traces[listed.first + Number(button.value) * ROWS_PER_PAGE]);
  });
}

detail.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    focusList();
  }
});
