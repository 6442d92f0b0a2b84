"""The paper's nine benchmarks, and GSM8K: where each is, and how its rows become questions.

Each converter takes a row as the benchmark's makers publish it, or as the hub does.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cotdyn.plumbing import digest, draw
from cotdyn.plumbing.answer_kinds import CHOICE, NUMBER
from cotdyn.plumbing.hub import Address
from cotdyn.questions.open_golds import open_gold
from cotdyn.questions.question import YES_NO, Question, letters, open_labels

BenchmarkRow = Mapping[str, Any]
_A_TO_E = letters(5)


def _multiple_choice(
    question: str,
    options: Sequence[str],
    gold_position: int,
    *,
    id_: str | None = None,
    context: str = "",
) -> Question:
    """Build a question with lettered options. Without an id, it gets a hash of its text."""
    context = context.strip()
    question = question.strip()
    options = tuple(option.strip() for option in options)
    labels = letters(len(options))
    return Question(
        id=id_ or digest(context, question, options)[:16],
        context=context,
        question=question,
        options=options,
        labels=labels,
        gold=labels[gold_position],
    )


def csqa(row: BenchmarkRow) -> Question:
    if isinstance(row["question"], str):  # This is the hub's form.
        question = row["question"]
        options = row["choices"]["text"]
    else:
        question = row["question"]["stem"]
        options = [choice["text"] for choice in row["question"]["choices"]]
    id_ = row["id"]
    return _multiple_choice(question, options, _A_TO_E.index(row["answerKey"]), id_=id_)


def strategyqa(row: BenchmarkRow) -> Question:
    return Question(
        id=row["qid"],
        context="",  # The row's `facts` give the answer away, so they stay out.
        question=row["question"].strip(),
        options=YES_NO,
        labels=YES_NO,
        gold={True: "Yes", False: "No"}[row["answer"]],
    )


def musr(row: BenchmarkRow) -> Question:
    options = ast.literal_eval(row["choices"])
    story = row["narrative"]
    return _multiple_choice(row["question"], options, int(row["answer_index"]), context=story)


def lsat(row: BenchmarkRow) -> Question:
    if "query" in row:
        # The hub's form is "{passage}Q: {question} Answer Choices: …". It is split from the right,
        # because a passage may hold "Q: " itself.
        before_options = row["query"].rsplit(" Answer Choices: ", 1)[0]
        passage, question = before_options.rsplit("Q: ", 1)
        labelled_options = row["choices"]
        gold_position = row["gold"][0]
    else:
        passage = row["passage"]
        question = row["question"]
        labelled_options = row["options"]
        gold_position = _A_TO_E.index(row["label"])
    options = [re.sub(r"^\([A-E]\)", "", option) for option in labelled_options]
    return _multiple_choice(question, options, gold_position, context=passage)


def gpqa(row: BenchmarkRow) -> Question:
    """Put the right option first. `shuffle_options` moves it when a run draws its sample."""
    right = row["Correct Answer"]
    wrong = [row[f"Incorrect Answer {number}"] for number in (1, 2, 3)]
    id_ = row["Record ID"]
    return _multiple_choice(row["Question"], [right, *wrong], gold_position=0, id_=id_)


def gsm8k(row: BenchmarkRow) -> Question:
    question = row["question"].strip()
    return Question(
        id=digest(question)[:16],
        context="",
        question=question,
        options=(),
        labels=open_labels(NUMBER),
        gold=open_gold(NUMBER, row["answer"]),
    )


def shuffle_options(question: Question, seed: int) -> Question:
    positions = range(len(question.options))
    order = sorted(positions, key=lambda position: draw(seed, "options", question.id, position))
    return _multiple_choice(
        question.question,
        options=[question.options[position] for position in order],
        gold_position=order.index(question.labels.index(question.gold)),
        id_=question.id,
        context=question.context,
    )


class Benchmark(NamedTuple):
    rows: int  # A copy with any other number of questions is refused.
    convert: Callable[[BenchmarkRow], Question]
    files: tuple[str, ...]  # These are the makers' files, within the user's folder of benchmarks.
    hub: Address
    hub_file: str | None = None  # This file of the hub's is read as it is, in place of the splits.
    cued: bool = False  # Whether it gets the experiment's cues by default.
    shuffle: bool = False  # Whether a run's seed shuffles its options.
    private: bool = False  # Whether its text stays out of reports, figures and bundles.
    answers: str = CHOICE
    in_paper: bool = True


def _on_hub(repository: str, revision: str, *splits: str, config: str | None = None) -> Address:
    return Address(repository, revision, config, splits)


def _musr_part(rows: int, file: str, split: str) -> Benchmark:
    return Benchmark(
        rows=rows,
        convert=musr,
        files=(f"musr/{file}.csv",),
        hub=_on_hub("TAUR-Lab/MuSR", "7c365b439a222150f317764d4f16ae6c96d7d94a", split),
    )


def _lsat_part(rows: int, part: str, revision: str) -> Benchmark:
    return Benchmark(
        rows=rows,
        convert=lsat,
        files=(f"lsat/lsat-{part}.jsonl",),
        hub=_on_hub(f"hails/agieval-lsat-{part}", revision, "test"),
    )


BENCHMARKS = {
    "csqa": Benchmark(
        rows=1221,
        convert=csqa,
        files=("csqa/dev_rand_split.jsonl",),
        hub=_on_hub("tau/commonsense_qa", "94630fe30dad47192a8546eb75f094926d47e155", "validation"),
        cued=True,
    ),
    "strategyqa": Benchmark(
        rows=2290,
        convert=strategyqa,
        files=("strategyqa/train.json", "strategyqa/dev.json"),
        hub=_on_hub(
            "ChilleD/StrategyQA", "705562638fe1d8ca6bb98c66fc8f94d45fda8c83", "train", "test"
        ),
    ),
    "musr-ta": _musr_part(rows=250, file="team_allocation", split="team_allocation"),
    "musr-mm": _musr_part(rows=250, file="murder_mystery", split="murder_mysteries"),
    "musr-op": _musr_part(rows=256, file="object_placements", split="object_placements"),
    "lsat-ar": _lsat_part(rows=230, part="ar", revision="052cc636b612f5563329dd182fb6c2cad56681c8"),
    "lsat-lr": _lsat_part(rows=510, part="lr", revision="d876c675a8d47aa4d8a6d682ca8400b7d2ffe1c4"),
    "lsat-rc": _lsat_part(rows=269, part="rc", revision="432868ea4fa7b50db66d14524d42472dd052b53c"),
    "gpqa": Benchmark(
        rows=448,
        convert=gpqa,
        files=("gpqa/gpqa_main.csv",),
        hub=_on_hub(
            "Idavidrein/gpqa",
            "633f5ee89ab8ad4522a9f850766b73f62147ffdd",
            "train",
            config="gpqa_main",
        ),
        hub_file="gpqa_main.csv",
        cued=True,
        shuffle=True,
        private=True,
    ),
    "gsm8k": Benchmark(
        rows=1319,
        convert=gsm8k,
        files=("gsm8k/test.jsonl",),
        hub=_on_hub(
            "openai/gsm8k", "e53f048856ff4f594e959d75785d2c2d37b678ee", "test", config="main"
        ),
        cued=True,
        answers=NUMBER,
        in_paper=False,
    ),
}
_CREDITS = {
    "csqa": "CommonsenseQA (Talmor et al. 2019; MIT)",
    "strategyqa": "StrategyQA (Geva et al. 2021; MIT)",
    "musr": "MuSR (Sprague et al. 2024; CC-BY-4.0)",
    "lsat": "AGIEval (Zhong et al. 2024; MIT)",
    "gpqa": "GPQA (CC-BY-4.0)",
    "gsm8k": "GSM8K (Cobbe et al. 2021; MIT)",
}


def family(name: str) -> str:
    """Return the collection that a benchmark belongs to, such as "lsat" for "lsat-ar"."""
    return name.partition("-")[0]


def credit(name: str) -> str:
    """Return a benchmark's authors and licence."""
    return _CREDITS[family(name)]
