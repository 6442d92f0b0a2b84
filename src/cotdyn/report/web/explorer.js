// The list of traces. The address is the only state: every control writes it, and `render` follows it.
const data = JSON.parse(document.getElementById("data").textContent);
const FILTERS = { model: "Model", dataset: "Dataset", cue: "Cue", outcome: "Outcome", verdict: "Verdict" };
const PAGE = 100, KEPT_CHUNKS = 12;
const [form, count, pages, detail] = ["filters", "count", "pages", "detail"].map((id) => document.getElementById(id));
const list = document.querySelector("#traces tbody"), scroller = document.querySelector(".list");
const thousands = (number) => number.toLocaleString("en");

const traces = [];
data.counts.forEach((size, chunk) => {
  for (let place = 0; place < size; place++) {
    const i = traces.length, trace = { chunk, place, sample: data.samples[i], jump: data.jumps[i] };
    for (const name in data.columns) trace[name] = data.columns[name].values[data.columns[name].codes[i]];
    trace.withheld = data.withheld.includes(trace.dataset);
    traces.push(trace);
  }
});
const nameOf = (trace) => [trace.model, trace.dataset, trace.cue, trace.sample, trace.id].join("/");
const questionOf = (trace) => (data.sampled ? `${trace.id}, sample ${trace.sample}` : trace.id);
const shownAs = (name, value) => (name === "cue" && value === "none" ? "no cue" : value);

// A page that is opened from a folder may not fetch a file, but it may run one as a script.
function read(chunk) {
  if (!data.files.length) return Promise.resolve(JSON.parse(document.querySelectorAll(".chunk")[chunk].textContent));
  const script = make("script", { src: data.files[chunk] });
  const lost = new Error(`${data.files[chunk]} is missing or damaged. Keep that folder beside this page, or build the report again.`);
  return new Promise((resolve, reject) => {
    script.onload = script.onerror = () => (script.traces ? resolve(script.traces) : reject(lost));
    document.head.append(script);
  }).finally(() => script.remove());
}

const chunks = new Map();
function load(chunk) {
  if (!chunks.has(chunk)) chunks.set(chunk, read(chunk));
  if (chunks.size > KEPT_CHUNKS) chunks.delete(chunks.keys().next().value);
  return chunks.get(chunk);
}

// Those whose id holds the words, or whose text does. `going` says whether the result is still wanted.
async function search(among, words, going) {
  const exact = among.filter((trace) => trace.id === words);
  if (exact.length) return exact;
  const pattern = new RegExp(words.replace(/[^\w\s\u0080-\uffff]/g, "\\$&").replace(/\s+/g, "\\s+"), "i");
  const found = [], byChunk = Map.groupBy(among, (trace) => trace.chunk), order = [...byChunk.keys()];
  for (const [done, chunk] of order.entries()) {
    count.textContent = `Searching: ${Math.floor((100 * done) / order.length)}%, with ${thousands(found.length)} found so far.`;
    order.slice(done + 1, done + 4).forEach((next) => load(next).catch(() => {}));
    const texts = await load(chunk);
    if (!going()) break;
    for (const trace of byChunk.get(chunk)) {
      const { message, steps = [], rest } = texts[trace.place];
      if (pattern.test([trace.id, message, ...steps, rest].join("\n"))) found.push(trace);
    }
  }
  return found;
}

let kept = [], keptFor = null, chosen = null, page = 0, turn = 0;

function drawList() {
  const shown = kept.slice(page * PAGE, (page + 1) * PAGE), stop = shown.includes(chosen) ? chosen : shown[0];
  const rows = shown.map((trace) => {
    const button = make("button", { type: "button", tabindex: trace === stop ? 0 : -1 }, questionOf(trace));
    const first = make("td", { class: "text" }, button, trace.withheld ? make("span", { class: "withheld" }, "text withheld") : null);
    const cells = Object.keys(FILTERS).map((name) => make("td", { class: "text" }, trace[name] === "no cue" ? "" : shownAs(name, trace[name])));
    const row = make("tr", { "aria-current": trace === chosen }, first, ...cells, make("td", {}, fixed(trace.jump)));
    row.addEventListener("click", () => go({ trace: nameOf(trace) }).then(() => (detail.focus({ preventScroll: true }), showDetail())));
    return row;
  });
  list.replaceChildren(...rows);
  const last = Math.ceil(kept.length / PAGE) - 1;
  pages.hidden = last < 1;
  pages.querySelector("span").textContent = `${thousands(page * PAGE + 1)} to ${thousands(page * PAGE + shown.length)}`;
  [pages.firstElementChild.disabled, pages.lastElementChild.disabled] = [page === 0, page === last];
}

// The chosen trace comes first, so a phone shows it first. A wide screen puts the uncued one on the left.
async function articles(trace) {
  const same = (other) => other !== trace && ["id", "model", "dataset", "sample"].every((name) => other[name] === trace[name]);
  const shown = [trace, ...traces.filter((other) => same(other) && (trace.cue === "none" || other.cue === "none"))];
  const whole = async (one) => ({ ...one, ...(await load(one.chunk))[one.place], name: nameOf(one), question: questionOf(one), colour: data.colours[one.model] });
  return (await Promise.all(shown.map(whole))).map(article);
}

async function render() {
  const state = readAddress(), mine = ++turn, going = () => mine === turn;
  for (const field of form.elements) {
    const value = state[field.name] ?? "";
    if (field.value.trim() !== value) field.value = value;
    if (field.selectedIndex < 0) field.value = ""; // of another run
  }
  const asked = Object.fromEntries(new FormData(form)), filtered = JSON.stringify(asked) !== keptFor;
  try {
    if (filtered) {
      const names = Object.keys(FILTERS).filter((name) => asked[name]);
      let found = traces.filter((trace) => names.every((name) => trace[name] === asked[name]));
      if (asked.q.trim()) found = await search(found, asked.q.trim(), going);
      if (!going()) return;
      [kept, keptFor] = [found.sort((a, b) => a.withheld - b.withheld || (asked.sort ? 0 : b.jump - a.jump)), JSON.stringify(asked)];
    }
    const linked = state.trace && traces.find((trace) => state.trace.endsWith(trace.id) && nameOf(trace) === state.trace);
    const before = [chosen, page], hadFocus = list.contains(document.activeElement);
    chosen = linked || kept[0];
    page = Math.floor(Math.max(0, kept.indexOf(chosen)) / PAGE);
    drawList();
    if (filtered || page !== before[1]) scroller.scrollTop = 0;
    const row = list.querySelector('[aria-current="true"]');
    if (row && (filtered || page !== before[1])) scroller.scrollTop = Math.max(0, row.offsetTop - scroller.clientHeight / 2);
    if (hadFocus) row?.querySelector("button").focus();
    const lost = state.trace && !linked ? " The linked trace is not in this run." : "";
    count.textContent = `${thousands(kept.length)} of ${thousands(traces.length)} traces.${lost} Arrow keys move through the list; Escape returns to it.`;
    if (chosen === before[0] && detail.children.length) return;
    const made = chosen ? await articles(chosen) : [];
    if (chosen === (linked || kept[0])) detail.replaceChildren(...made);
  } catch (error) {
    count.textContent = error.message;
    detail.replaceChildren();
  }
}

// A step that is one of many, such as a key press, takes the place of the last such step in the history.
function go(changes, passing = "") {
  const address = addressOf({ ...readAddress(), at: "", ...changes });
  if (address !== location.hash) history[passing && history.state === passing ? "replaceState" : "pushState"](passing, "", address);
  return render();
}

const showDetail = () => detail.getBoundingClientRect().top > innerHeight / 2 && detail.scrollIntoView();

function menu(name, title, options) {
  form.append(make("label", {}, title, make("select", { name }, ...options.map(([value, text]) => make("option", { value }, text)))));
}

form.append(make("label", { class: "search" }, "Find by id or text", make("input", { type: "search", name: "q" })));
for (const [name, title] of Object.entries(FILTERS)) {
  menu(name, title, [["", "all"], ...data.columns[name].values.map((value) => [value, shownAs(name, value)])]);
}
menu("sort", "Sort by", [["", "largest jump"], ["run", "model and dataset"]]);

let typing;
const filter = (passing) => go({ ...Object.fromEntries(new FormData(form)), q: form.q.value.trim(), trace: "" }, passing);
form.addEventListener("input", (event) => {
  clearTimeout(typing);
  if (event.target === form.q) typing = setTimeout(filter, 250, "typing");
  else filter();
});
form.addEventListener("submit", (event) => event.preventDefault());
list.addEventListener("keydown", (event) => {
  const at = page * PAGE + [...list.children].indexOf(event.target.closest("tr"));
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 10, PageUp: at - 10, Home: 0, End: kept.length }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  go({ trace: nameOf(kept[Math.max(0, Math.min(to, kept.length - 1))]) }, "arrows");
});
for (const button of pages.querySelectorAll("button")) {
  button.addEventListener("click", () => go({ trace: nameOf(kept[(page + Number(button.value)) * PAGE]) }));
}
detail.addEventListener("keydown", (event) => event.key === "Escape" && list.querySelector('[tabindex="0"]')?.focus());

// A link within the page keeps the explorer's settings.
document.addEventListener("click", (event) => {
  const at = event.target.closest('a[href^="#"]')?.getAttribute("href").slice(1);
  if (!at || at.includes("=") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go({ at });
  reveal(at);
});

async function follow(arriving) {
  const { at, trace, ...filters } = readAddress();
  if (at) reveal(at);
  await render();
  if (!at && arriving && (trace || Object.keys(filters).length)) reveal(trace && detail.children.length ? "detail" : "explorer");
}
addEventListener("popstate", (event) => follow(event.state === null));
follow(true);
