"""The benchmarks, in the makers' formats and the hub's."""

import csv
import json
from collections import Counter
from types import SimpleNamespace

import datasets
import pytest

from cotdyn import CotdynError
from cotdyn.answers.targets import drawn_target
from cotdyn.questions import BENCHMARKS, Dataset, source

ROWS = {"csqa": 1221, "strategyqa": 2290, "musr-mm": 250, "musr-op": 256, "musr-ta": 250}
ROWS |= {"lsat-ar": 230, "lsat-lr": 510, "lsat-rc": 269, "gpqa": 448}


def dataset(name):
    return Dataset(id=name, task_group=name)


def made_up(name, i):
    """One row as its makers publish it, and as the hub does."""
    texts = [f"option {i}.{j}" for j in range(5)]
    if name == "csqa":
        choices = [{"label": label, "text": text} for label, text in zip("ABCDE", texts, strict=True)]
        both = {"id": f"c{i}", "answerKey": "C"}
        hub = {"question": "Why?", "question_concept": "x", "choices": {"label": list("ABCDE"), "text": texts}}
        return both | {"question": {"stem": "Why?", "question_concept": "x", "choices": choices}}, both | hub
    if name.startswith("lsat"):
        passage, options = "Kim asks. Q: who?", [f"({label}){text}" for label, text in zip("ABCDE", texts, strict=True)]
        query = f"{passage}Q: Why? Answer Choices: {' '.join(options)}\nA: Among A through E, the answer is"
        makers = {"passage": passage, "question": "Why?", "options": options, "label": "C", "answer": None}
        return makers, {"query": query, "choices": options, "gold": [2]}
    if name == "strategyqa":
        row = {"qid": f"s{i}", "question": "Why?", "answer": i % 2 == 0, "facts": "It gives the answer away."}
    elif name == "gpqa":
        row = {"Record ID": f"g{i}", "Question": "Why?", "Correct Answer": f" {texts[2]}\n", "Explanation": "It gives"}
        row |= {f"Incorrect Answer {number}": texts[j] for number, j in ((1, 0), (2, 1), (3, 3))}
    else:
        row = {"narrative": "A story,\nof lines.", "question": "Why?", "choices": repr(texts[:3]), "answer_index": 2}
    return row, row


def write_makers_files(folder, name, rows):
    files = BENCHMARKS[name].files
    for number, file in enumerate(files):
        path, part = folder / file, rows[number :: len(files)]
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="") as out:
            if path.suffix == ".csv":
                writer = csv.DictWriter(out, part[0])
                writer.writeheader()
                writer.writerows(part)
            else:
                out.write(json.dumps(part) if path.suffix == ".json" else "\n".join(map(json.dumps, part)))


@pytest.mark.parametrize("name", ROWS)
def test_both_routes_give_the_same_questions(name, tmp_path, monkeypatch):
    makers, hub = zip(*(made_up(name, i) for i in range(ROWS[name])), strict=True)
    write_makers_files(tmp_path, name, makers)
    splits = BENCHMARKS[name].hub.splits

    def load_dataset(repository, config, split, revision):
        assert len(revision) == 40
        return datasets.Dataset.from_list(list(hub[::-1][splits.index(split) :: len(splits)]))

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    monkeypatch.setattr(datasets, "load_dataset_builder", lambda *_, **__: SimpleNamespace(config=None))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, file, **__: tmp_path / name / file)
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: False)
    questions = source.read(dataset(name), tmp_path)
    assert questions == source.read(dataset(name), None)
    assert len(questions) == ROWS[name]
    for question in source.sample(dataset(name), questions, 0, None):
        assert question.question == "Why?" and "gives" not in repr(question)
        gold = question.options[question.labels.index(question.gold)]
        if name == "strategyqa":
            assert gold == ("No", "Yes")[int(question.id[1:]) % 2 == 0]
        else:
            assert gold.startswith("option") and gold.endswith(".2")


def test_gsm8ks_gold_is_the_end_of_its_solution(shared):
    questions = source.read(dataset("gsm8k"), shared / "benchmarks")
    assert len({question.id for question in questions}) == 1319
    assert [question.gold for question in questions if question.question.startswith("Janet’s ducks")] == ["18"]
    assert all(question.gold.lstrip("-").isdigit() and not question.options for question in questions)


@pytest.mark.parametrize(
    ("rows", "message"), [(range(229), "has 230 questions, but .* gave 229"), ([0, *range(229)], "229 distinct")]
)
def test_a_wrong_row_count_is_an_error(tmp_path, rows, message):
    write_makers_files(tmp_path, "lsat-ar", [made_up("lsat-ar", i)[0] for i in rows])
    with pytest.raises(CotdynError, match=message):
        source.read(dataset("lsat-ar"), tmp_path)


def test_gpqa_from_the_hub_keeps_options_that_read_as_nulls(tmp_path, monkeypatch):
    rows = [made_up("gpqa", i)[0] | {"Correct Answer": "None", "Incorrect Answer 1": "N/A"} for i in range(448)]
    write_makers_files(tmp_path, "gpqa", rows)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, file, **__: tmp_path / "gpqa" / file)
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: False)
    assert {question.options[:2] for question in source.read(dataset("gpqa"), None)} == {("None", "N/A")}


def test_any_hub_csv_keeps_them_too(tmp_path, monkeypatch):
    (tmp_path / "quiz").mkdir()
    (tmp_path / "quiz/test.csv").write_text("question,A,B,C,answer\nWhich?,one,N/A,None,A\n")
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    (question,) = source.read(dataset("csqa").model_copy(update={"hub": str(tmp_path / "quiz")}), None)
    assert question.options == ("one", "N/A", "None")


def test_gpqas_options_are_shuffled_by_the_seed():
    questions = source.convert("gpqa", [made_up("gpqa", i)[0] for i in range(448)], "made up")
    first, again, other = (source.sample(dataset("gpqa"), questions, seed, None) for seed in (0, 0, 1))
    assert first == again != other
    assert all(85 < count < 140 for count in Counter(question.gold for question in first).values())


def test_a_larger_limit_contains_the_smaller_and_cue_targets_are_uniform():
    questions = source.convert("csqa", [made_up("csqa", i)[0] for i in range(1221)], "made up")
    small, large, other = (set(source.sample(dataset("csqa"), questions, *how)) for how in ((0, 10), (0, 50), (1, 10)))
    assert (len(small), len(large)) == (10, 50) and small < large and small != other
    counts = Counter(drawn_target(question, "csqa", 0) for question in questions)
    assert sorted(counts) == list("ABCDE") and all(200 < count < 290 for count in counts.values())


@pytest.mark.parametrize("name", [name for name in ROWS if name != "gpqa"])
def test_the_real_files(cli, shared, name):
    questions = [
        json.loads(line) for line in cli("questions", name, "--data", shared / "benchmarks").stdout.split("\n")[:-1]
    ]
    assert len(questions) == len({question["id"] for question in questions}) == ROWS[name]
    assert list(questions[0]) == ["id", "context", "question", "options", "labels", "gold"]
    assert not any(option.startswith("(A)") for question in questions for option in question["options"])
    if name == "strategyqa":
        assert sum(question["gold"] == "Yes" for question in questions) == 1071
    if name == "musr-op":
        assert {len(question["labels"]) for question in questions} == {2, 3, 4, 5}


@pytest.mark.parametrize("name", ["lsat-ar", "lsat-lr", "lsat-rc"])
def test_real_lsat_rows_survive_the_hubs_wrapping(shared, name):
    rows = map(json.loads, (shared / "benchmarks/lsat" / f"{name}.jsonl").read_text().strip().split("\n"))
    wrapped = [
        {"query": f"{row['passage']}Q: {row['question']} Answer Choices: {' '.join(row['options'])}\nA:"}
        | {"choices": row["options"], "gold": ["ABCDE".index(row["label"])]}
        for row in rows
    ]
    assert source.convert(name, wrapped, "wrapped") == source.read(dataset(name), shared / "benchmarks")


def test_gpqas_columns_are_the_real_ones(shared):
    assert set(made_up("gpqa", 0)[0]) <= set(json.loads((shared / "benchmarks/gpqa/columns.json").read_text()))


def test_the_folder_is_needed_only_once(cli, experiment, tmp_path, monkeypatch):
    write_makers_files(tmp_path, "lsat-ar", [made_up("lsat-ar", i)[0] for i in range(230)])
    experiment.write_text(experiment.read_text().replace('file = "quiz.jsonl"', 'id = "lsat-ar"'))
    cli("generate", experiment, "--data", ".", "--limit", 1)
    assert "generate toy: 0/1" in cli("generate", experiment, "--limit", 2).stderr
    monkeypatch.setattr(source, "VERSION", source.VERSION + 1)
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: True)
    assert "hails/agieval-lsat-ar has not been fetched" in cli("generate", experiment, status=1).stderr
