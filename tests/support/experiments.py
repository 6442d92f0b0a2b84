"""Small experiment files, and what a run of one reports."""

import json
import re
from pathlib import Path

import pandas as pd

QUESTIONS = [
    {"id": "sky", "question": "Which colour is a clear sky?", "options": ["red", "blue", "green"], "answer": "B"},
    {"id": "legs", "question": "How many legs has a cat?", "options": ["two", "six", "four", "ten"], "answer": "C"},
    {"id": "fish", "question": "Can a fish swim?", "answer": "Yes"},
    {"id": "cold", "question": "Which is coldest?", "options": ["ice", "tea", "soup"], "answer": "A"},
]
TOY = 'max_new_tokens = 12\nopening = "First one.\\n\\nThen two.\\n\\n"\nmissing_answer = "probe"\n'


def write_questions(path, questions=QUESTIONS):
    path.write_text("".join(json.dumps(question) + "\n" for question in questions))


def model_section(source, name="toy", settings=TOY):
    return f'\n[[models]]\nid = "{name}"\nsource = {json.dumps(str(source))}\n{settings}'


def write_experiment(folder, model, settings=TOY, questions=QUESTIONS):
    write_questions(folder / "quiz.jsonl", questions)
    path = folder / "mine.toml"
    path.write_text('[[datasets]]\nfile = "quiz.jsonl"\n' + model_section(model, settings=settings))
    return path


def append(path, text):
    path.write_text(path.read_text() + text)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def computed(log):
    """How many records each stage set out to compute, by its progress lines."""
    counts = {}
    for stage, count in re.findall(
        r"^(generate|probe as released|probe edits|probe padded|probe|continue|rewrite|judge) .*: 0/(\d+)$", log, re.M
    ):
        counts[stage] = counts.get(stage, 0) + int(count)
    return counts


def table(name, folder="outputs/mine"):
    return pd.read_csv(Path(folder) / "tables" / f"{name}.csv")


def record_files(kind, out="outputs"):
    return sorted(Path(out).glob(f"cache/{kind}/*/*.parquet"))
