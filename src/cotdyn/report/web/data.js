// The run's traces. The page has an index of them all, and reads their contents a chunk at a time.

const MOST_CHUNKS_KEPT = 12;

const run = JSON.parse(document.getElementById("data").textContent);
const allTraces = readIndex();
const loadedChunks = new Map();

// A trace's contents are the entry at `place` in the chunk whose number is `chunk`.
function readIndex() {
  const traces = [];
  for (const [chunk, size] of run.counts.entries()) {
    for (let place = 0; place < size; place++) {
      const row = traces.length;
      const trace = { chunk, place, sample: run.samples[row], jump: run.jumps[row] };
      trace.twinSample = run.twins[row];
      for (const name in run.columns) {
        const column = run.columns[name];
        trace[name] = column.values[column.codes[row]];
      }
      trace.withheld = run.withheld.includes(trace.dataset);
      traces.push(trace);
    }
  }
  return traces;
}

// This is how the address names a trace.
function nameOf(trace) {
  return [trace.model, trace.dataset, trace.cue, trace.sample, trace.id].join("/");
}

function traceNamed(name) {
  // The first test is cheap, and spares making the name of nearly every trace.
  return allTraces.find((trace) => name.endsWith(trace.id) && nameOf(trace) === name);
}

// This follows a question's id, if the run has several samples of a question.
function sampleSuffix(trace) {
  return run.sampled ? `, sample ${trace.sample}` : "";
}

// A cued trace is compared with its uncued twin, and an uncued one with all of its cued twins.
function twinsOf(trace) {
  const shared = ["id", "model", "dataset", "twinSample"];
  const others = allTraces.filter(
    (other) => other !== trace && shared.every((name) => other[name] === trace[name]),
  );
  return others.filter((other) => trace.cue === "none" || other.cue === "none");
}

// A page that is opened from a folder may not fetch a file, but it may run one as a script.
function readChunkFile(file) {
  return new Promise((resolve, reject) => {
    const script = make("script", { src: file });
    function finish() {
      script.remove();
      if (script.traces) {
        resolve(script.traces);
      } else {
        const advice = "Keep that folder beside this page, or build the report again.";
        reject(new Error(`${file} is missing or damaged. ${advice}`));
      }
    }
    script.addEventListener("load", finish);
    script.addEventListener("error", finish);
    document.head.append(script);
  });
}

async function readChunk(chunk) {
  if (run.files.length > 0) {
    return readChunkFile(run.files[chunk]);
  }
  return JSON.parse(document.querySelectorAll(".chunk")[chunk].textContent);
}

function loadChunk(chunk) {
  if (!loadedChunks.has(chunk)) {
    loadedChunks.set(chunk, readChunk(chunk));
  }
  if (loadedChunks.size > MOST_CHUNKS_KEPT) {
    const oldest = loadedChunks.keys().next().value;
    loadedChunks.delete(oldest);
  }
  return loadedChunks.get(chunk);
}

async function withContents(trace) {
  const contents = await loadChunk(trace.chunk);
  return { ...trace, ...contents[trace.place] };
}
