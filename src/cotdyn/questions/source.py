"""Get a dataset's questions from a file, a folder of benchmarks or the hub."""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.plumbing import digest, draw, file_digest, hub, read_text
from cotdyn.questions.benchmarks import BENCHMARKS, Row, shuffled
from cotdyn.questions.dataset import Dataset
from cotdyn.questions.files import read_file, read_rows
from cotdyn.questions.question import Question

# Part of a benchmark's fingerprint, and of any other's: raise one when the same rows would give other questions.
VERSION = 1
OWN_VERSION = 3


def local_files(dataset: Dataset, data: Path | None) -> list[Path]:
    """The files that hold this dataset; none if it comes from the hub."""
    if dataset.file:
        return [dataset.file]
    return (
        [data / name for name in BENCHMARKS[dataset.id].files]
        if data and dataset.is_benchmark
        else []
    )


def fingerprint(dataset: Dataset, data: Path | None, own_version: int = OWN_VERSION) -> str:
    """The scope of its stored questions."""
    files = local_files(dataset, data)
    for path in files:
        if not path.is_file():
            cure = (
                "Check the path."
                if dataset.file
                else "Put it there, or leave that dataset out with --datasets."
            )
            raise CotdynError(f"{dataset.id} needs the file {path}, which does not exist. {cure}")
    origin = (
        [dataset.is_benchmark and dataset.id, *map(file_digest, files)]
        if files
        else dataset.address
    )
    version = VERSION if dataset.is_benchmark else own_version
    later_settings = dataset.model_dump(
        include={"option_separator", "worksheet"}, exclude_none=True
    )
    return digest(version, origin, dataset.columns, dataset.answer_base, *later_settings.items())


def read(dataset: Dataset, data: Path | None) -> list[Question]:
    """Every question, from its origin."""
    how = dataset.model_dump(include={"columns", "answer_base", "option_separator"})
    if dataset.file:
        return read_file(dataset.file, worksheet=dataset.worksheet, **how)
    if dataset.hub:
        return read_rows(hub.dataset_rows(dataset.address), dataset.hub, **how)
    if files := local_files(dataset, data):
        return convert(
            dataset.id,
            (row for path in files for row in _rows(path)),
            " and ".join(map(str, files)),
        )
    at, file = dataset.address, BENCHMARKS[dataset.id].hub_file
    return convert(
        dataset.id,
        _rows(hub.dataset_file(at, file)) if file else hub.dataset_rows(at),
        at.repository,
    )


def convert(name: str, rows: Iterable[Row], origin: str) -> list[Question]:
    benchmark = BENCHMARKS[name]
    cure = "Use the makers' complete, unchanged files (docs/benchmarks.md)."
    questions = []
    try:
        for row in rows:
            questions.append(benchmark.convert(row))
    except (
        KeyError,
        IndexError,
        TypeError,
        ValueError,
        SyntaxError,
        AttributeError,
        csv.Error,
    ) as error:
        raise CotdynError(
            f"Row {len(questions) + 1} of {origin} is not a {name} row ({error!r}). {cure}"
        ) from None
    distinct = len({question.id for question in questions})
    if not len(questions) == distinct == benchmark.rows:
        found = f"{origin} gave {len(questions)} ({distinct} distinct)"
        raise CotdynError(f"{name} has {benchmark.rows} questions, but {found}. {cure}")
    return sorted(questions, key=lambda question: question.id)


def _rows(path: Path) -> Iterable[Row]:
    text = read_text(path)
    if path.suffix == ".csv":
        return csv.DictReader(io.StringIO(text))
    if path.suffix == ".jsonl":
        return (json.loads(line) for line in text.split("\n") if line.strip())
    return json.loads(text)


def sample_ids(dataset: Dataset, ids: Iterable[str], seed: int, limit: int | None) -> set[str]:
    """A larger limit contains the smaller, since both cut the same ranking."""
    return set(sorted(ids, key=lambda name: draw(seed, "sample", dataset.id, name))[:limit])


def sample(
    dataset: Dataset, questions: list[Question], seed: int, limit: int | None
) -> list[Question]:
    """The questions of a run."""
    chosen = sample_ids(dataset, (question.id for question in questions), seed, limit)
    shuffle = dataset.is_benchmark and BENCHMARKS[dataset.id].shuffle
    return [shuffled(q, seed) if shuffle else q for q in questions if q.id in chosen]
