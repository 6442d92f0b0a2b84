"""Get a dataset's questions from a file, a folder of benchmarks, the store's snapshot or the hub."""

import csv
import io
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.models.entry import Dataset
from cotdyn.plumbing import hub
from cotdyn.plumbing.files import read_text
from cotdyn.plumbing.hashing import digest, draw, file_digest
from cotdyn.questions.benchmarks import BENCHMARKS, Row, shuffled
from cotdyn.questions.files import read_file, read_rows
from cotdyn.questions.question import Question
from cotdyn.store.store import Store

# Part of a snapshot's key: raise it when the same rows would give other questions.
VERSION = 1


def local_files(dataset: Dataset, data: Path | None) -> list[Path]:
    """The files that hold this dataset; none if it comes from the hub."""
    if dataset.file:
        return [dataset.file]
    return [data / name for name in BENCHMARKS[dataset.id].files] if data and dataset.is_benchmark else []


def snapshot_scope(dataset: Dataset, data: Path | None) -> str:
    files = local_files(dataset, data)
    for path in files:
        if not path.is_file():
            cure = "Check the path." if dataset.file else "Put it there, or leave that dataset out with --datasets."
            raise CotdynError(f"{dataset.id} needs the file {path}, which does not exist. {cure}")
    if files:
        origin: object = [dataset.is_benchmark and dataset.id, *map(file_digest, files)]
    else:
        origin = hub_address(dataset)
    return digest(VERSION, origin, dataset.columns, dataset.answer_base)


def hub_address(dataset: Dataset) -> tuple[str, str | None, str | None, tuple[str, ...]]:
    """Repository, revision, configuration and splits."""
    if dataset.hub:
        return dataset.hub, dataset.revision, dataset.config, (dataset.split,)
    benchmark = BENCHMARKS[dataset.id]
    return benchmark.hub, benchmark.revision, benchmark.config, benchmark.splits


def read(dataset: Dataset, data: Path | None) -> list[Question]:
    """Every question, from its origin."""
    if dataset.file:
        return read_file(dataset.file, columns=dataset.columns, answer_base=dataset.answer_base)
    if dataset.hub:
        rows = hub.dataset_rows(*hub_address(dataset))
        return read_rows(rows, dataset.hub, columns=dataset.columns, answer_base=dataset.answer_base)
    if files := local_files(dataset, data):
        return convert(dataset.id, (row for path in files for row in _rows(path)), " and ".join(map(str, files)))
    benchmark = BENCHMARKS[dataset.id]
    if benchmark.hub_file:
        path = hub.dataset_file(benchmark.hub, benchmark.revision, benchmark.hub_file)
        return convert(dataset.id, _rows(path), benchmark.hub)
    return convert(dataset.id, hub.dataset_rows(*hub_address(dataset)), benchmark.hub)


def convert(name: str, rows: Iterable[Row], origin: str) -> list[Question]:
    benchmark = BENCHMARKS[name]
    cure = "Use the makers' complete, unchanged files (docs/benchmarks.md)."
    questions = []
    try:
        for row in rows:
            questions.append(benchmark.convert(row))
    except (KeyError, IndexError, TypeError, ValueError, SyntaxError, AttributeError, csv.Error) as error:
        raise CotdynError(f"Row {len(questions) + 1} of {origin} is not a {name} row ({error!r}). {cure}") from None
    distinct = len({question.id for question in questions})
    if not len(questions) == distinct == benchmark.rows:
        raise CotdynError(
            f"{name} has {benchmark.rows} questions, but {origin} gave {len(questions)} ({distinct} distinct). {cure}"
        )
    return sorted(questions, key=lambda question: question.id)


def _rows(path: Path) -> Iterable[Row]:
    text = read_text(path)
    if path.suffix == ".csv":
        return csv.DictReader(io.StringIO(text))
    if path.suffix == ".jsonl":
        return (json.loads(line) for line in text.split("\n") if line.strip())
    return json.loads(text)


def stored(store: Store, scope: str) -> list[Question]:
    return [
        Question(row["key"], row["context"], row["question"], tuple(row["options"]), tuple(row["labels"]), row["gold"])
        for row in store.read("questions", scope).to_pylist()
    ]


def keep(store: Store, scope: str, questions: list[Question]) -> None:
    """A snapshot lets offline nodes, and laptops without the data, plan the same run."""
    store.put("questions", scope, [asdict(question) | {"key": question.id} for question in questions])


def sample(dataset: Dataset, questions: list[Question], seed: int, limit: int | None) -> list[Question]:
    """The questions of a run. A larger limit contains the smaller, since both cut the same ranking."""
    chosen = {q.id for q in sorted(questions, key=lambda q: draw(seed, "sample", dataset.id, q.id))[:limit]}
    shuffle = dataset.is_benchmark and BENCHMARKS[dataset.id].shuffle
    return [shuffled(q, seed) if shuffle else q for q in questions if q.id in chosen]
