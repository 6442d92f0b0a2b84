"""Judge the switched traces that have no verdict, after the planted cases."""

from collections import Counter
from dataclasses import asdict

import pandas as pd

from cotdyn.judges.keyword import KeywordJudge
from cotdyn.judges.protocol import Case, Judge, Verdict, planted
from cotdyn.judges.sheet import SheetJudge
from cotdyn.pipeline.run import PAPER_JUDGE, Run
from cotdyn.plumbing.progress import progress, warn
from cotdyn.records.manifest import Manifest
from cotdyn.store import join as records


def cases_of(run: Run, manifest: Manifest, rows: pd.DataFrame) -> list[Case]:
    texts = records.with_texts(rows.drop_duplicates("verdict_key"), manifest, run.store)
    return [
        Case(row.verdict_key, row.message, row.cot, run.experiment.cue(row.condition), row.cue_target)
        for row in texts.itertuples()
    ]


def untried(run: Run) -> list[Case]:
    done = run.store.keys("verdicts", run.judge_identity[1])
    return [case for case, _ in planted() if case.key not in done]


def open_judge(run: Run) -> Judge:
    settings = run.experiment.judge
    if run.judge_model:
        from cotdyn.judges.local import LocalJudge
        from cotdyn.pipeline.loading import engine_for

        return LocalJudge(engine_for(run, run.judge_model), run.judge_model)
    if settings.kind == "openai":
        from cotdyn.judges.openai_client import OpenAIJudge

        return OpenAIJudge(settings.model or PAPER_JUDGE, run.base_url, settings.concurrency, settings.window)
    return SheetJudge(settings.file) if settings.kind == "labels" and settings.file else KeywordJudge()


def judge(run: Run, cases: list[Case]) -> None:
    if not cases:
        return
    name, scope = run.judge_identity
    opened, reasons = open_judge(run), Counter[str]()
    with run.store.writer("verdicts", scope) as writer, progress(f"judge {name}", len(cases)) as advance:
        for case, verdict in opened.judge(cases):
            if isinstance(verdict, Verdict):
                writer.add(asdict(verdict) | {"key": case.key})
            else:
                reasons[verdict] += 1
            advance()
    for reason, count in sorted(reasons.items()):
        warn(f"{count} left unjudged: {reason}. The next run tries them again.")
