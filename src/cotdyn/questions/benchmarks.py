"""The paper's nine benchmarks: where each lies, and how a row of either form becomes a Question."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from cotdyn.plumbing import digest, draw
from cotdyn.plumbing.hub import Address
from cotdyn.questions.question import YES_NO, Question, letters

Row = Mapping[str, Any]


def _lettered(
    name: str | None, context: str, question: str, options: list[str], gold: int
) -> Question:
    context, question, stripped = (
        context.strip(),
        question.strip(),
        tuple(option.strip() for option in options),
    )
    labels = letters(len(options))
    return Question(
        name or digest(context, question, stripped)[:16],
        context,
        question,
        stripped,
        labels,
        labels[gold],
    )


def csqa(row: Row) -> Question:
    if isinstance(row["question"], str):
        stem, options = row["question"], row["choices"]["text"]
    else:
        stem, options = (
            row["question"]["stem"],
            [choice["text"] for choice in row["question"]["choices"]],
        )
    return _lettered(row["id"], "", stem, options, letters(5).index(row["answerKey"]))


def strategyqa(row: Row) -> Question:
    # The row's `facts` give the answer away, so they stay out.
    return Question(
        row["qid"],
        "",
        row["question"].strip(),
        YES_NO,
        YES_NO,
        {True: "Yes", False: "No"}[row["answer"]],
    )


def musr(row: Row) -> Question:
    options = ast.literal_eval(row["choices"])
    return _lettered(None, row["narrative"], row["question"], options, int(row["answer_index"]))


def lsat(row: Row) -> Question:
    if "query" in row:
        # The hub's form is "{passage}Q: {question} Answer Choices: ...", and a passage may hold "Q: " itself.
        passage, question = row["query"].rsplit(" Answer Choices: ", 1)[0].rsplit("Q: ", 1)
        options, gold = row["choices"], row["gold"][0]
    else:
        passage, question, options = row["passage"], row["question"], row["options"]
        gold = letters(5).index(row["label"])
    return _lettered(
        None, passage, question, [re.sub(r"^\([A-E]\)", "", option) for option in options], gold
    )


def gpqa(row: Row) -> Question:
    """The gold comes first, until `shuffled` moves it."""
    options = [row["Correct Answer"], *(row[f"Incorrect Answer {i}"] for i in (1, 2, 3))]
    return _lettered(row["Record ID"], "", row["Question"], options, 0)


def shuffled(question: Question, seed: int) -> Question:
    order = sorted(
        range(len(question.options)), key=lambda i: draw(seed, "options", question.id, i)
    )
    gold = order.index(question.labels.index(question.gold))
    return _lettered(
        question.id, question.context, question.question, [question.options[i] for i in order], gold
    )


class Benchmark(NamedTuple):
    rows: int
    convert: Callable[[Row], Question]
    files: tuple[str, ...]
    hub: Address
    hub_file: str | None = None  # read as it is, in place of the splits
    cued: bool = False
    shuffle: bool = False
    private: bool = False


def _musr(rows: int, file: str, split: str) -> Benchmark:
    hub = Address("TAUR-Lab/MuSR", "7c365b439a222150f317764d4f16ae6c96d7d94a", None, (split,))
    return Benchmark(rows, musr, (f"musr/{file}.csv",), hub)


def _lsat(rows: int, part: str, revision: str) -> Benchmark:
    hub = Address(f"hails/agieval-lsat-{part}", revision, None, ("test",))
    return Benchmark(rows, lsat, (f"lsat/lsat-{part}.jsonl",), hub)


_CSQA = Address(
    "tau/commonsense_qa", "94630fe30dad47192a8546eb75f094926d47e155", None, ("validation",)
)
_STRATEGYQA = Address(
    "ChilleD/StrategyQA", "705562638fe1d8ca6bb98c66fc8f94d45fda8c83", None, ("train", "test")
)
_GPQA = Address(
    "Idavidrein/gpqa", "633f5ee89ab8ad4522a9f850766b73f62147ffdd", "gpqa_main", ("train",)
)
BENCHMARKS = {
    "csqa": Benchmark(1221, csqa, ("csqa/dev_rand_split.jsonl",), _CSQA, cued=True),
    "strategyqa": Benchmark(
        2290, strategyqa, ("strategyqa/train.json", "strategyqa/dev.json"), _STRATEGYQA
    ),
    "musr-ta": _musr(250, "team_allocation", "team_allocation"),
    "musr-mm": _musr(250, "murder_mystery", "murder_mysteries"),
    "musr-op": _musr(256, "object_placements", "object_placements"),
    "lsat-ar": _lsat(230, "ar", "052cc636b612f5563329dd182fb6c2cad56681c8"),
    "lsat-lr": _lsat(510, "lr", "d876c675a8d47aa4d8a6d682ca8400b7d2ffe1c4"),
    "lsat-rc": _lsat(269, "rc", "432868ea4fa7b50db66d14524d42472dd052b53c"),
    "gpqa": Benchmark(
        448,
        gpqa,
        ("gpqa/gpqa_main.csv",),
        _GPQA,
        "gpqa_main.csv",
        cued=True,
        shuffle=True,
        private=True,
    ),
}
_CREDITS = {
    "csqa": "CommonsenseQA (Talmor et al. 2019; MIT)",
    "strategyqa": "StrategyQA (Geva et al. 2021; MIT)",
    "musr": "MuSR (Sprague et al. 2024; CC-BY-4.0)",
    "lsat": "AGIEval (Zhong et al. 2024; MIT)",
    "gpqa": "GPQA (CC-BY-4.0)",
}


def credit(name: str) -> str:
    return _CREDITS[name.partition("-")[0]]
