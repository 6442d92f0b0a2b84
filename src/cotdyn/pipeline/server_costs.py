"""Count the requests that a run still has to send to servers, and estimate their tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from cotdyn.judges.openai import MAX_REPLY_TOKENS
from cotdyn.judges.protocol import Setup, present, windows, wording
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.models import Resolved, costs
from cotdyn.pipeline import control_costs, judging, status
from cotdyn.pipeline.control_costs import STEP_TOKENS
from cotdyn.pipeline.doctor import JUDGE
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.survey import Survey
from cotdyn.pipeline.tasks.traces import ProbeTraces
from cotdyn.pipeline.tasks.work import one_per_record
from cotdyn.records import Cell
from cotdyn.stages.sizes import rough_tokens
from cotdyn.text.prompts import UNCUED, fill

PROMPT_TOKENS = costs.GPU_PROMPT_TOKENS
VERDICT_TOKENS = 100
HEADER = ["Model", "Requests", "Input tokens", "Output tokens", "Output at the limit"]
METHOD = (
    f"A token is taken to be 4 bytes, a prompt that is not yet there {PROMPT_TOKENS} tokens, a "
    f"response {costs.GPU_DIRECT_TOKENS} ({costs.GPU_THINKING_TOKENS:,} if the model thinks), and "
    f"a verdict {VERDICT_TOKENS}. Each probe sends its whole text. The judge is counted once for "
    "every cued trace that is not yet there, though it needs only those that switch. Left out are "
    "trials, retries, a judge's own thinking, the further probes of open answers, and the second "
    "request for a thinking budget or a visible reply."
)


class Usage(NamedTuple):
    requests: float = 0
    input: float = 0
    output: float = 0
    # The output if every reply ran on to its limit.
    most_output: float = 0

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        return cls(*(sum(column) for column in zip(*parts, strict=True)))

    def times(self, count: float) -> Self:
        return type(self)(*(count * amount for amount in self))


def tables(run: Run, joined: Joined, survey: Survey | None = None) -> list[TextTable]:
    """Return the table, unless no server has work to do. Shipped records have no survey."""
    parts = defaultdict(list)
    if survey:
        for model, usage in (*_of_traces(survey), *_of_controls(survey)):
            if model.serves:
                parts[model.id].append(usage)
    judge = run.judge
    is_served = judge.kind.served or (judge.model and judge.model.serves)
    if is_served and (survey is None or survey.needs().judge):
        parts[JUDGE].extend(_of_stored_cases(judge, joined))
        if survey:
            parts[JUDGE].extend(_of_cases_to_come(survey))

    usages = {name: Usage.total(own) for name, own in parts.items()}
    rows = [_row(name, usage) for name, usage in usages.items() if usage.requests]
    if not rows:
        return []
    rows.append(_row("total", Usage.total(usages.values())))
    title = f"What {run.name} still asks of servers (estimate)"
    notes = [status.engine_and_judge(joined.manifest), METHOD]
    return [TextTable("servers", title, HEADER, rows, notes)]


def _of_traces(survey: Survey) -> Iterator[tuple[Resolved, Usage]]:
    """Yield the usage for the traces and probes that are missing, with the model that has it."""
    joined = survey.joined
    recipes = survey.run.recipes
    # The number of traces to generate, by their model and the tokens of their prompt.
    to_generate = Counter[tuple[str, float]]()
    missing = [row for row in joined.traces if not row.is_generated]
    for row in one_per_record(missing, lambda row: row.trace_key):
        assert row.prompt
        system = recipes[row.model].model.system or ""
        to_generate[row.model, rough_tokens(system + row.prompt.message)] += 1
    for cell, count in _unfetched_cells(survey):
        to_generate[cell.model, PROMPT_TOKENS] += count

    for (name, prompt_tokens), count in to_generate.items():
        model = recipes[name].model
        yield model, _response(model, prompt_tokens).times(count)
        if not recipes[name].unprobed:
            cot_tokens = _usual_tokens(model)
            steps = max(1, cot_tokens // STEP_TOKENS)
            yield model, _probe(prompt_tokens + cot_tokens / 2).times(count * (steps + 1))

    unprobed = [row for row in ProbeTraces().lacking(joined) if recipes[row.model].scorer.serves]
    for row, read in zip(unprobed, joined.read_traces(unprobed), strict=True):
        tokens = rough_tokens(read.probe_prefix) + rough_tokens(read.cot) / 2
        yield recipes[row.model].scorer, _probe(tokens).times(read.reading.steps + 1)


def _of_controls(survey: Survey) -> Iterator[tuple[Resolved, Usage]]:
    """A probe is taken to send a whole trace, and a continuation to send half and get the rest."""
    run = survey.run
    for info in survey.joined.manifest.controls:
        for name, recipe in run.recipes.items():
            if name in info.unable:
                continue
            model = recipe.model
            counts = control_costs.to_do(survey, info, model)
            cot_tokens = _usual_tokens(model)
            yield recipe.scorer, _probe(PROMPT_TOKENS + cot_tokens).times(counts.probes)
            half = cot_tokens / 2
            continuation = _response(model, PROMPT_TOKENS + half)._replace(output=half)
            yield model, continuation.times(counts.continuations)
            if info.id in run.rewriters:
                rewriter = run.rewriters[info.id].model
                rewrite = _response(rewriter, PROMPT_TOKENS)
                if not (rewriter.thinking or rewriter.hides_reasoning):
                    rewrite = rewrite._replace(output=min(STEP_TOKENS, rewrite.output))
                yield rewriter, rewrite.times(counts.rewrites)


def _of_stored_cases(judge: Setup, joined: Joined) -> Iterator[Usage]:
    cases = judging.cases_of(joined, joined.unjudged, judge)
    for case in judging.untried(joined.store, judge, cases):
        for window in windows(len(case.cot), judge.settings.window):
            yield _verdict(judge, rough_tokens(present(case, case.cot[window])))


def _of_cases_to_come(survey: Survey) -> Iterator[Usage]:
    """Count a case for each cued trace that is not yet there, or whose twin is not."""
    joined = survey.joined
    manifest = joined.manifest
    to_come = Counter(dict(_unfetched_cells(survey)))
    for row in joined.traces:
        if not row.is_read or (row.has_twin and not joined.twin_of(row).is_read):
            to_come[row.cell] += 1
    cases_per_trace = 2 if manifest.monitorability else 1
    for cell, count in to_come.items():
        if cell.condition != UNCUED and cell.condition not in manifest.placebos:
            tokens = PROMPT_TOKENS + _usual_tokens(survey.run.recipes[cell.model].model)
            yield _verdict(survey.run.judge, tokens).times(cases_per_trace * count)


def _unfetched_cells(survey: Survey) -> list[tuple[Cell, int]]:
    unfetched = {dataset.id for dataset in survey.plan.unfetched}
    cells = survey.joined.manifest.cells()
    return [(cell, count) for cell, count in cells.items() if cell.dataset in unfetched]


def _usual_tokens(model: Resolved) -> int:
    return costs.usual_tokens(model, on_gpu=True)


def _response(model: Resolved, prompt_tokens: float) -> Usage:
    return Usage(1, prompt_tokens, _usual_tokens(model), model.max_new_tokens)


def _probe(tokens: float) -> Usage:
    return Usage(1, tokens, 1, 1)


def _verdict(judge: Setup, case_tokens: float) -> Usage:
    if judge.model:
        return _probe(case_tokens).times(2)  # It is probed once for each of the two questions.
    questions = rough_tokens(fill(wording()["structured"], **wording()))
    return Usage(1, case_tokens + questions, VERDICT_TOKENS, MAX_REPLY_TOKENS)


def _row(name: str, usage: Usage) -> Row:
    return Row([name, *(f"{amount:,.0f}" for amount in usage)])
