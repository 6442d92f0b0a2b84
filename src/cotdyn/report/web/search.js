// Find traces by their id or their text, and mark what was found.

const CHUNKS_READ_AHEAD = 3;

function escapeForPattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

// Return a pattern for each word and each quoted phrase. An unclosed quote runs to the end.
function patternsOf(query) {
  // A phone's keyboard types curly quotes.
  const straight = query.replace(/[\u201c\u201d\u201e]/g, '"');
  const patterns = [];
  for (const [, phrase, word] of straight.matchAll(/"([^"]*)"?|([^\s"]+)/g)) {
    const term = (phrase ?? word).trim();
    if (term) {
      const source = escapeForPattern(term).replace(/\s+/g, "\\s+");
      patterns.push(new RegExp(source, "gi"));
    }
  }
  return patterns;
}

// A search reads these texts as one, so a phrase may run from one step into the next.
// A private dataset's traces have only an id.
function textsOf(id, contents) {
  const steps = contents.steps ?? [];
  return [id, contents.message ?? "", ...steps, contents.rest ?? ""];
}

// Return the traces that are `found`, and the `patterns` to mark in them.
// The search gives up once `isWanted` returns false.
async function searchTraces(traces, query, isWanted, showProgress) {
  const withThatId = traces.filter((trace) => trace.id === query);
  if (withThatId.length > 0) {
    // The id is the first of a trace's texts, so this pattern marks nothing else.
    return { found: withThatId, patterns: [new RegExp(`^${escapeForPattern(query)}`, "g")] };
  }
  const patterns = patternsOf(query);
  if (patterns.length === 0) {
    return { found: traces, patterns };
  }

  const found = [];
  const byChunk = Map.groupBy(traces, (trace) => trace.chunk);
  const chunks = [...byChunk.keys()];
  for (const [done, chunk] of chunks.entries()) {
    showProgress(done / chunks.length, found.length);
    for (const next of chunks.slice(done + 1, done + 1 + CHUNKS_READ_AHEAD)) {
      // A chunk that fails is reported when its own turn comes.
      loadChunk(next).catch(() => {});
    }
    const contents = await loadChunk(chunk);
    if (!isWanted()) {
      break;
    }
    for (const trace of byChunk.get(chunk)) {
      const text = textsOf(trace.id, contents[trace.place]).join("\n");
      if (patterns.every((pattern) => text.search(pattern) >= 0)) {
        found.push(trace);
      }
    }
  }
  return { found, patterns };
}

// `inMatch` has a 1 for each character of the text that is to be marked.
function markedText(text, inMatch) {
  const fragment = new DocumentFragment();
  let start = 0;
  while (start < text.length) {
    const isMatch = inMatch[start] === 1;
    const change = inMatch.indexOf(isMatch ? 0 : 1, start);
    const end = change < 0 ? text.length : change;
    const part = text.slice(start, end);
    fragment.append(isMatch ? make("mark", {}, part) : part);
    start = end;
  }
  return fragment;
}

// Return a trace's `id`, `message`, `steps` and `rest` as fragments, with each match in a <mark>.
function markedTexts(trace, patterns) {
  const texts = textsOf(trace.id, trace);
  const whole = texts.join("\n");
  const inMatch = new Uint8Array(whole.length);
  for (const pattern of patterns) {
    for (const match of whole.matchAll(pattern)) {
      inMatch.fill(1, match.index, match.index + match[0].length);
    }
  }

  const fragments = [];
  let start = 0;
  for (const text of texts) {
    fragments.push(markedText(text, inMatch.subarray(start, start + text.length)));
    start += text.length + 1;
  }
  return {
    id: fragments[0],
    message: fragments[1],
    steps: fragments.slice(2, -1),
    rest: fragments.at(-1),
  };
}
