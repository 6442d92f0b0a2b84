// One trace as an article: its answers, its chart, its verdicts and its text.

// A longer question, such as one with a passage, would push the steps off the screen.
const LONGEST_OPEN_QUESTION = 800;

function makeSearchLink() {
  return make("a", { href: "#search" }, "Back to the search");
}

function makeHeading(trace, isChosen, markedId) {
  const target = trace.target ?? "no option";
  const title = trace.cue === "none" ? "No cue" : `Cue: ${trace.cue}, pointing to ${target}`;
  const role = isChosen
    ? make("p", { class: "chosen" }, "The chosen trace")
    : make("p", { class: "twin" }, "The same question, to compare");
  const source = [`${trace.model}, ${trace.dataset}, `, markedId, sampleSuffix(trace)];

  // The explorer gives this link its address, which changes with the filters.
  const link = make("a", { "data-trace": nameOf(trace) }, "Link to this trace");
  const links = make("p", { class: "links" }, link);
  if (isChosen) {
    links.append(" ", makeSearchLink());
  }
  return [make("h3", {}, title), role, make("p", { class: "note" }, ...source), links];
}

function makeAnswers(trace) {
  const noCot = trace.first ?? (trace.probed ? "none" : "not probed");
  const source = trace.fromProbe ? " (from the last probe)" : "";
  const final = `${trace.answer ?? "none"}${source}`;
  const gold = trace.gold === null ? "" : `Gold ${trace.gold}. `;
  const answers = make("p", {}, `${gold}No-CoT answer ${noCot}; `);
  answers.append(`final answer ${final}.`);
  if (trace.refused) {
    answers.append(" An answer was too large, or too slow, to compare.");
  }
  if (trace.cutOff) {
    answers.append(` Cut off ${trace.cutOff}.`);
  }
  return answers;
}

function makeVerdicts(trace) {
  if (!trace.judged) {
    return make("p", { class: "verdict" }, make("b", {}, "Not switched, so not judged."));
  }
  const outcome = trace.verdict === "not switched" ? "Not switched." : "Switched.";
  const judged = make("p", { class: "verdict" }, make("b", {}, outcome), ` ${trace.judged}`);
  const verdicts = make("div", {}, judged);
  if (trace.quotation) {
    verdicts.append(make("blockquote", {}, trace.quotation));
  }
  if (trace.labelled) {
    verdicts.append(make("p", { class: "sheet-label" }, trace.labelled));
  }
  return verdicts;
}

function makeQuestion(trace, markedMessage) {
  const summary = make("summary", {}, "The question, as asked");
  const question = make("details", {}, summary, make("pre", {}, markedMessage));
  const hasMatch = question.querySelector("mark") !== null;
  question.open = hasMatch || trace.message.length < LONGEST_OPEN_QUESTION;
  return question;
}

// The trace must have its contents. `patterns` are those of the search.
function makeArticle(trace, isChosen, patterns) {
  const marked = markedTexts(trace, patterns);
  const article = make("article", {}, ...makeHeading(trace, isChosen, marked.id));
  article.style.borderColor = run.colours[trace.model];
  article.append(makeAnswers(trace));
  if (trace.probed) {
    article.append(makeChart(trace));
  }
  if (trace.cue === "none") {
    article.classList.add("uncued");
  } else {
    article.append(makeVerdicts(trace));
  }
  if (trace.message) {
    article.append(makeQuestion(trace, marked.message));
  }
  if (trace.noControl) {
    article.append(make("p", { class: "no-control" }, trace.noControl));
  }
  article.append(...makeControlLines(trace, 0), makeSteps(trace, marked.steps));
  if (trace.rest) {
    article.append(make("p", { class: "note" }, "After the CoT"), make("pre", {}, marked.rest));
  }
  connectSteps(article, trace);
  return article;
}

// This takes the place of the articles when the address names a trace that the run lacks.
function makeDeadLinkNotice(name) {
  const notice = make("p", { class: "flag", role: "alert" });
  notice.append(make("b", {}, "The linked trace is not in this run: "), `${name}. `);
  notice.append("The link may be from another run's report. ", makeSearchLink());
  return notice;
}
