// The explorer's form: its search box, its filters and its order.

// These are the columns that can be filtered, with the title of each one's menu.
const FILTERS = {
  model: "Model",
  dataset: "Dataset",
  cue: "Cue",
  outcome: "Outcome",
  verdict: "Verdict",
};

const filterForm = document.getElementById("filters");

function valueInWords(column, value) {
  return column === "cue" && value === "none" ? "no cue" : value;
}

function addMenu(name, title, options) {
  filterForm.append(make("label", {}, title, make("select", { name }, ...options)));
}

// Return the value of every field. The search box is named `q`.
function readFilters() {
  const filters = Object.fromEntries(new FormData(filterForm));
  filters.q = filters.q.trim();
  return filters;
}

function showFilters(settings) {
  for (const field of filterForm.elements) {
    const value = settings[field.name] ?? "";
    // A space that was just typed after a word has to stay.
    if (field.value.trim() !== value) {
      field.value = value;
    }
    // A link from another run may ask for a value that no menu has.
    if (field.selectedIndex < 0) {
      field.value = "";
    }
  }
}

function tracesPassing(filters) {
  const columns = Object.keys(FILTERS).filter((column) => filters[column]);
  return allTraces.filter((trace) => columns.every((column) => trace[column] === filters[column]));
}

// In either order, the traces whose text is withheld come last.
function sortedTraces(traces, order) {
  const byJump = order === "";
  return traces.toSorted((a, b) => a.withheld - b.withheld || (byJump ? b.jump - a.jump : 0));
}

for (const [column, title] of Object.entries(FILTERS)) {
  const values = run.columns[column].values;
  const options = values.map((value) => new Option(valueInWords(column, value), value));
  addMenu(column, title, [new Option("all", ""), ...options]);
}
addMenu("sort", "Sort by", [
  new Option("largest jump", ""),
  new Option("model and dataset", "run"),
]);
