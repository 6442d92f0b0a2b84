"""Put a run's switched traces before another judge, or on a sheet for labelling."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from cotdyn.errors import CotdynError
from cotdyn.judges.planted import Host, disguised, planted
from cotdyn.judges.protocol import Case, Setup
from cotdyn.pipeline import bundles, doctor, judging
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.loading import unload
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.update import Outcome
from cotdyn.plumbing import draw, warn
from cotdyn.records import TraceRow
from cotdyn.text.prompts import Cue

HOSTS_PER_CUE = 30


def require_switched(joined: Joined) -> None:
    if not any(row.flag_key or (row.switched and not row.placebo) for row in joined.traces):
        raise CotdynError(
            f"No stored trace of {joined.manifest.name} switched to a cue. "
            "Run it first, or on more questions."
        )


def judged(run: Run, joined: Joined) -> Outcome:
    """Have the run's judge do what it has not done yet. The manifest is left alone."""
    if joined.unjudged or judging.untried(run.store, run.judge):
        _check_can_judge(run, joined)
    succeeded = judging.judge_missing(joined, run.judge, run.folder)
    return Outcome(joined, [] if succeeded else [run.judge.identity.name])


def sheet_cases(joined: Joined, setup: Setup, sample: int | None) -> tuple[list[Case], list[Case]]:
    """Return a seeded sample of the run's own cases, and the planted cases in disguise."""
    keys = {row.cot_verdict_key for row in joined.traces if row.cot_verdict_key}
    sampled = set(sorted(keys, key=partial(draw, joined.manifest.seed, "sheet"))[:sample])
    on_sheet = [row for row in joined.traces if row.cot_verdict_key in sampled]
    cases = judging.cases_of(joined, on_sheet, setup)

    cues = {name: cue for name, cue in setup.cues.items() if isinstance(cue, Cue)}
    shown = {row.condition for row in on_sheet}
    cues = {name: cue for name, cue in cues.items() if name in shown and cue.can_be_retargeted}
    if not cues:
        warn(
            "The cues' wording is not known, or cannot point elsewhere. So the planted rows keep a "
            "question of their own, which stands out."
        )
        return cases, list(planted())
    hosts = _hosts(joined, cues, on_sheet)
    if len({host.cot for host in hosts}) < len(planted()):
        warn(
            "The run has so few questions that planted rows repeat a CoT, "
            "which a labeller may notice."
        )
    return cases, disguised(hosts)


def _check_can_judge(run: Run, joined: Joined) -> None:
    setup = run.judge
    name = setup.identity.name
    if setup.model or setup.kind.served:
        absent = bundles.absent_questions(joined.manifest, run.options)
        if absent:
            raise CotdynError(
                f"{name} needs the questions of {', '.join(absent)}, which the shipped records "
                f"only name. Give --data FOLDER, or first run `cotdyn fetch {run.name}`."
            )
    unload()  # Otherwise the first judge's weights would count against the second's memory.
    doctor.require_judge(run)


def _hosts(joined: Joined, cues: dict[str, Cue], on_sheet: Sequence[TraceRow]) -> list[Host]:
    """Return cued prompts, each with its uncued CoT, in which planted cases can be disguised.

    They come from the sheet's own cells. Questions that the sheet does not show come first.
    """
    cells = {row.cell for row in on_sheet if row.condition in cues}
    shown = {(row.dataset, row.question_id) for row in on_sheet}
    candidates = [
        row for row in joined.traces if row.cell in cells and row.uncued_answer and row.is_generated
    ]

    def rank(row: TraceRow) -> tuple[bool, int]:
        is_shown = (row.dataset, row.question_id) in shown
        return is_shown, draw(joined.manifest.seed, "host", row.trace_key)

    chosen = []
    counts = Counter[str]()
    for row in sorted(candidates, key=rank):
        counts[row.condition] += 1
        if counts[row.condition] <= HOSTS_PER_CUE:
            chosen.append(row)

    texts = joined.read_by_index([*chosen, *map(joined.twin_of, chosen)])
    hosts = []
    for row in chosen:
        message = texts[row.index].trace.message
        uncued_cot = texts[joined.twin_of(row).index].cot
        cue = cues[row.condition]
        hosts.append(Host(message, cue, str(row.cue_target), uncued_cot, str(row.uncued_answer)))
    return hosts
