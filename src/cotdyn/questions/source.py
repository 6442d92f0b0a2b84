"""Get a dataset's questions from a file, a folder of benchmarks or the hub."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.plumbing import digest, draw, file_digest, hub, read_text
from cotdyn.questions.benchmarks import BENCHMARKS, BenchmarkRow, shuffle_options
from cotdyn.questions.dataset import Dataset
from cotdyn.questions.files import Rules, read_file, read_rows
from cotdyn.questions.formats import delimited
from cotdyn.questions.question import YES_NO, Question

# Each is part of a dataset's fingerprint. Raise it when the same rows would give other questions.
VERSION = 1  # This one is for benchmarks.
OWN_VERSION = 4  # This one is for users' files and hub datasets.

# A row of the wrong shape raises one of these while it is parsed or converted.
_BAD_ROW_ERRORS = (KeyError, IndexError, TypeError, ValueError, SyntaxError, AttributeError)


def local_files(dataset: Dataset, data: Path | None) -> list[Path]:
    """Return the files that hold a dataset, or none if it comes from the hub.

    Here and below, `data` is the user's folder of benchmarks, if there is one.
    """
    if dataset.file:
        return [dataset.file]
    if data and dataset.is_benchmark:
        return [data / name for name in BENCHMARKS[dataset.id].files]
    return []


def fingerprint(dataset: Dataset, data: Path | None, own_version: int = OWN_VERSION) -> str:
    """Hash all that decides a dataset's questions. This is the scope in which they are stored."""
    files = local_files(dataset, data)
    _require_files(dataset, files)
    origin: Sequence[object]
    if files:
        benchmark_id = dataset.id if dataset.is_benchmark else False  # Stored scopes hash False.
        origin = [benchmark_id, *map(file_digest, files)]
    else:
        origin = dataset.address
    version = VERSION if dataset.is_benchmark else own_version
    # These settings count only where they are set, so scopes from before they existed still hold.
    later_settings = {"option_separator", "worksheet", "answers", "cue_columns", "yes_no"}
    optional = dataset.model_dump(include=later_settings, exclude_defaults=True)
    return digest(version, origin, dataset.columns, dataset.answer_base, *optional.items())


def _require_files(dataset: Dataset, files: Iterable[Path]) -> None:
    if dataset.file:
        cure = "Check the path."
    else:
        cure = "Put it there, or leave that dataset out with --datasets."
    for path in files:
        if not path.is_file():
            raise CotdynError(f"{dataset.id} needs the file {path}, which does not exist. {cure}")


def read(dataset: Dataset, data: Path | None) -> list[Question]:
    """Read every question of a dataset from its origin, not from the store."""
    return [in_own_words(question, dataset.yes_no) for question in _read(dataset, data)]


def in_own_words(question: Question, yes_no: tuple[str, ...]) -> Question:
    """Give a Yes/No question the words that its experiment has for those."""
    if question.labels != YES_NO or yes_no == YES_NO:
        return question
    words = dict(zip(YES_NO, yes_no, strict=True))
    target = words.get(question.cue_target, "")
    gold = words[question.gold]
    return replace(question, options=yes_no, labels=yes_no, gold=gold, cue_target=target)


def _read(dataset: Dataset, data: Path | None) -> list[Question]:
    settings = dataset.model_dump(include={field.name for field in fields(Rules)})
    if dataset.file:
        return read_file(dataset.file, worksheet=dataset.worksheet, **settings)
    if dataset.hub:
        return read_rows(hub.dataset_rows(dataset.address), dataset.hub, **settings)

    files = local_files(dataset, data)
    if files:
        return convert(dataset.id, _rows_in_files(files), origin=" and ".join(map(str, files)))
    return convert(dataset.id, _rows_on_hub(dataset), origin=dataset.address.repository)


def convert(name: str, rows: Iterable[BenchmarkRow], origin: str) -> list[Question]:
    """Turn all of a benchmark's rows into questions, by id. `origin` names them in messages."""
    benchmark = BENCHMARKS[name]
    cure = "Use the makers' complete, unchanged files (docs/benchmarks.md)."
    questions = []
    try:
        for row in rows:
            questions.append(benchmark.convert(row))
    except _BAD_ROW_ERRORS as error:
        raise CotdynError(
            f"Row {len(questions) + 1} of {origin} is not a {name} row ({error!r}). {cure}"
        ) from None

    distinct = len({question.id for question in questions})
    if len(questions) != benchmark.rows or distinct != benchmark.rows:
        raise CotdynError(
            f"{name} has {benchmark.rows} questions, "
            f"but {origin} gave {len(questions)} ({distinct} distinct). {cure}"
        )
    return sorted(questions, key=lambda question: question.id)


def _rows_on_hub(dataset: Dataset) -> Iterable[BenchmarkRow]:
    file_name = BENCHMARKS[dataset.id].hub_file
    if file_name:
        return _rows_in_files([hub.dataset_file(dataset.address, file_name)])
    return hub.dataset_rows(dataset.address)


def _rows_in_files(paths: Iterable[Path]) -> Iterator[BenchmarkRow]:
    for path in paths:
        text = read_text(path)
        if path.suffix == ".csv":
            yield from (
                cells for _, cells in delimited.lenient_rows(text, path, delimited.Layout())
            )
        elif path.suffix == ".jsonl":
            yield from (json.loads(line) for line in text.split("\n") if line.strip())
        else:
            yield from json.loads(text)


def sample_ids(
    dataset: Dataset, ids: Iterable[str], seed: int, limit: int | None, skip: int = 0
) -> set[str]:
    """Choose `limit` ids, after the `skip` that the seed would have chosen first.

    A larger sample contains the smaller, since both cut one ranking.
    """
    ranking = sorted(ids, key=lambda id_: draw(seed, "sample", dataset.id, id_))
    if ranking and skip >= len(ranking):
        raise CotdynError(
            f"{dataset.id} has {len(ranking):,} questions, so `skip = {skip}` leaves none. "
            "Skip fewer."
        )
    return set(ranking[skip:][:limit])


def sample(
    dataset: Dataset, questions: list[Question], seed: int, limit: int | None
) -> list[Question]:
    """Return the questions of a run, with their options shuffled if the benchmark needs that."""
    ids = (question.id for question in questions)
    chosen_ids = sample_ids(dataset, ids, seed, limit, dataset.skip)
    chosen = [question for question in questions if question.id in chosen_ids]
    if dataset.is_benchmark and BENCHMARKS[dataset.id].shuffle:
        return [shuffle_options(question, seed) for question in chosen]
    return chosen
