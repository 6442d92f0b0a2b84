// The list of traces. It shows one page of them, which is the page that has the chosen trace.

const ROWS_PER_PAGE = 100;

const listBox = document.querySelector(".list");
const listBody = document.querySelector("#traces tbody");
const pager = document.getElementById("pages");

// This is what the list shows now. `first` is the position, among `traces`, of its first row.
let listed = { traces: [], first: 0 };

function makeRow(trace, isChosen, isTabStop) {
  const attributes = { type: "button", tabindex: isTabStop ? 0 : -1 };
  const button = make("button", attributes, trace.id, sampleSuffix(trace));
  const question = make("td", { class: "text" }, button);
  if (trace.withheld) {
    question.append(make("span", { class: "withheld" }, "text withheld"));
  }
  const row = make("tr", { "aria-current": isChosen }, question);
  for (const column of Object.keys(FILTERS)) {
    // An uncued trace's verdict would only repeat its cue.
    const isRepeat = column === "verdict" && trace.cue === "none";
    row.append(make("td", { class: "text" }, isRepeat ? "" : valueInWords(column, trace[column])));
  }
  row.append(make("td", {}, formatProbability(trace.jump)));
  return row;
}

function drawPager() {
  const total = listed.traces.length;
  const last = Math.min(listed.first + ROWS_PER_PAGE, total);
  const range = `${formatCount(listed.first + 1)} to ${formatCount(last)}`;
  pager.hidden = total <= ROWS_PER_PAGE;
  pager.querySelector("span").textContent = range;
  pager.firstElementChild.disabled = listed.first === 0;
  pager.lastElementChild.disabled = last === total;
}

// The chosen trace may be undefined, or may not be among the traces.
function drawList(traces, chosen) {
  const position = Math.max(0, traces.indexOf(chosen));
  const first = position - (position % ROWS_PER_PAGE);
  const hasOtherRows = traces !== listed.traces || first !== listed.first;
  const hadFocus = listBody.contains(document.activeElement);
  listed = { traces, first };

  // The whole list is one stop for the Tab key.
  const tabStop = traces[position];
  const shown = traces.slice(first, first + ROWS_PER_PAGE);
  const rows = shown.map((trace) => makeRow(trace, trace === chosen, trace === tabStop));
  listBody.replaceChildren(...rows);
  drawPager();

  if (hasOtherRows) {
    const rowTop = rows[position - first]?.offsetTop ?? 0;
    listBox.scrollTop = Math.max(0, rowTop - listBox.clientHeight / 2);
  }
  if (hadFocus) {
    focusList();
  }
}

function focusList() {
  listBody.querySelector('[tabindex="0"]')?.focus();
}

// Return the position, among the listed traces, of the row that holds an element.
function positionOf(element) {
  return listed.first + element.closest("tr").sectionRowIndex;
}

// Return the trace that a key moves to, or undefined if it is not a key that moves.
function traceAfterKey(position, key) {
  const last = listed.traces.length - 1;
  const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -last, End: last };
  if (!(key in moves)) {
    return undefined;
  }
  return listed.traces[Math.max(0, Math.min(position + moves[key], last))];
}
