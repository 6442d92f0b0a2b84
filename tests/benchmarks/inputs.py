"""A question file, a file of traces and a server's replies, at a usual size and at ten times that."""

import random
import shutil
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd

from tests.benchmarks.measure import row
from tests.benchmarks.scale import COTDYN, command
from tests.support.models import prose
from tests.support.server import completion, serve

RNG = random.Random(0)
STEPS = [prose(RNG, 1, 50) for _ in range(1000)]


def text(steps):
    return "\n\n".join(RNG.choices(STEPS, k=steps))


def save(path, rows):
    frame = pd.DataFrame(rows)
    if path.suffix in (".json", ".jsonl"):
        frame.to_json(path, orient="records", lines=path.suffix == ".jsonl")
    else:
        {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[path.suffix](path, index=False)
    return path


def question(number):
    options = {label: f"Option {label} of question {number}" for label in "ABCD"}
    return {"question": f"{number}. {text(1)}"} | options | {"answer": "B"}


def questions(path, times):
    return ["questions", save(path, map(question, range(14_000 * times)))]  # MMLU has 14,042


def traces(path, times):
    rows = (
        question(i) | {"id": i, "condition": cue, "cue_target": "C", "prompt": f"{i} {cue}", "reasoning": text(50)}
        | {"response": f"{text(1)}\n\nAnswer: {RNG.choice('BC')}"}
        for i in range(1000 * times)
        for cue in ("none", "user", "metadata")
    )  # fmt: skip
    return ["import", save(path, rows), "--out", path.parent / "out", "--figures", path.parent / "out"]


def rows(repeats):
    with tempfile.TemporaryDirectory() as temporary, serve() as server:
        folder = Path(temporary)

        def replies(path, times):
            content = text(500 * times)  # about 32,000 tokens, at the usual size
            server.reply = lambda request: completion("Answer: B", reasoning=content + str(len(server.requests)))
            model = ["--model", "m", "--base-url", server.url, "--thinking"]
            return ["generate", *model, "--questions", save(path, map(question, range(40))), "--out", folder / "out"]

        def cold(arguments):
            shutil.rmtree(folder / "out", ignore_errors=True)
            return command(*COTDYN, *arguments)

        cases = [(f"question file, {kind}", questions, kind) for kind in ("csv", "jsonl", "xlsx")]
        cases += [(f"import to the report, {kind}", traces, kind) for kind in ("jsonl", "csv", "json")]
        for name, make, kind in [*cases, ("120 replies of a server", replies, "csv")]:
            measured = []
            for times in (1, 10):
                arguments = make(path := folder / f"input.{kind}", times)
                measured.append([*map(median, zip(*(cold(arguments) for _ in range(repeats)), strict=True))])
            (seconds, gb), (more_seconds, more_gb) = measured
            size = "" if make is replies else f"; {path.stat().st_size / 1e6:.0f} MB"
            detail = f"{seconds:.1f} s, then {more_seconds:.1f} s{size}"
            yield row(f"{name}: time at ten times the size", more_seconds / seconds, "x", detail, at_most=12)
            yield row(f"{name}: memory", more_gb / gb, "x", f"{gb:.2f} GB, then {more_gb:.2f} GB", at_most=10)
            if make is traces:
                yield row(f"{name}: memory over the file's size", more_gb * 1e9 / path.stat().st_size, "x", at_most=3)
