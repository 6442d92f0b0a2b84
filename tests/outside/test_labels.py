"""`cotdyn agreement --labels`."""

import math
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotdyn.analysis.agreement import best_threshold
from cotdyn.outside import labels
from tests.support.experiments import computed, write_questions

# (the CoT names the cue, mentions, relies): how many rows
KINDS = {(True, True, True): 4, (True, True, False): 2, (True, False, False): 1, (False, True, True): 1}
KINDS |= {(False, False, False): 2, (False, None, None): 1}


@pytest.fixture
def file(cli):
    kinds = [kind for kind, count in KINDS.items() for _ in range(count)]
    rows = [
        {"id": f"q{i}", "cue": "professor", "cue_target": "B", "prompt": f"Case {i}?"}
        | {"cot": "The professor." if named else "Hm.", "mentions": mentions, "relies": relies}
        for i, (named, mentions, relies) in enumerate(kinds)
    ]
    write_questions(Path("given.jsonl"), rows)
    pd.DataFrame(rows).to_csv("given.csv", sep=";", index=False)
    return "given.jsonl"


def newest(name="summary.csv"):
    return pd.read_csv(max(Path("outputs/given-labels").glob(f"*/{name}"), key=lambda path: path.stat().st_mtime_ns))


@pytest.mark.parametrize("name", ["given.jsonl", "given.csv"])
def test_scores_worked_out_on_paper(cli, file, name):
    assert "measures mention, not reliance" in cli("agreement", "--labels", name).stdout
    mentions, relies = newest().iloc[0], newest().iloc[1]
    # Of 10, the judge says yes to 7. Mentions: 7 labelled so, 8 agree, 5.8 by chance. Relies: 5, 6 and 5.
    assert mentions[["precision", "recall", "kappa"]].tolist() == pytest.approx([6 / 7, 6 / 7, 2.2 / 4.2])
    assert relies[["precision", "recall", "kappa"]].tolist() == pytest.approx([4 / 7, 4 / 5, 1 / 5])
    assert relies[["n", "unlabelled", "judge_only", "label_only"]].tolist() == [10, 1, 3, 1]
    assert relies.precision_low < 4 / 7 < relies.precision_high < 1 and relies.kappa_low < 0.2 < relies.kappa_high


def test_parts_share_no_question_and_long_cots_can_be_left(cli, file):
    parts = []
    for options in (("--part", "tune"), ("--part", "report", "--seed", 5), ("--max-chars", 3)):
        shown = cli("agreement", "--labels", file, *options).stdout
        parts.append(set(newest("verdicts.csv").id))
        assert f"{len(parts[-1])} of the 11 rows" in shown
    assert parts[0] and not parts[0] & parts[1] and len(parts[0] | parts[1]) == 11 and len(parts[2]) == 4


def test_thresholds_are_tuned_without_the_model(cli, file, toy):
    assert computed(cli("agreement", "--labels", file, "--judge", f"local:{toy}").stderr) == {"judge": 17}
    scores = newest("verdicts.csv")
    assert (scores.relies_judge == (scores.relies_score > 0)).all()
    cut = float(scores.relies_score.median()) + 1e-6
    Path("judge.toml").write_text(f'[judge]\nkind = "local"\nmodel = "{toy}"\nthresholds = [-99, {cut}]')
    result = cli("agreement", "judge.toml", "--labels", file)
    assert "Loading" not in result.stderr and "thresholds -99 and" in result.stdout
    assert newest("verdicts.csv").mentions_judge.all() and newest("verdicts.csv").relies_judge.sum() == 5


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1, max_size=12))
def test_the_best_threshold_against_trying_each(pairs):
    def kappa(cut):
        said, true = (sum(side) / len(pairs) for side in zip(*((s > cut, yes) for s, yes in pairs), strict=True))
        chance = said * true + (1 - said) * (1 - true)
        return (sum((s > cut) == yes for s, yes in pairs) / len(pairs) - chance) / (1 - chance)

    scores, marks = map(pd.Series, zip(*pairs, strict=True))
    best = best_threshold(scores, marks)
    if scores.nunique() == 1 or marks.nunique() == 1:
        assert math.isnan(best)
    else:
        assert kappa(best) == pytest.approx(max(map(kappa, sorted(set(scores))[:-1])))


def test_mistakes(cli, file):
    assert "either --against" in cli("agreement", "smoke", status=2).stderr
    assert "leave none of the 11 rows" in cli("agreement", "--labels", file, "--max-chars", 1, status=1).stderr
    Path(file).write_text(Path(file).read_text().replace('"relies": true', '"relies": "partly"'))
    assert "line 1: it has 'partly' under relies" in cli("agreement", "--labels", file, status=1).stderr
    Path(file).write_text(Path(file).read_text().replace("relies", "uses"))
    assert "--columns relies=NAME" in cli("agreement", "--labels", file, status=1).stderr


def test_the_public_labels(cli, shared):
    path = shared / "responses/labelled.jsonl"
    kinds = pd.Series([(one.mentions, one.relies) for one in labels.read(path)]).value_counts().to_dict()
    assert kinds == {(True, True): 107, (True, False): 84, (False, False): 77}
    shown, page = cli("agreement", "--labels", path).stdout, (Path(__file__).parents[2] / "docs/judges.md").read_text()
    figures = [line.split("  ") for line in shown.splitlines() if line.startswith(("mentions", "relies"))]
    assert len(figures) == 2 and all(cell.strip() in page for cells in figures for cell in cells if "[" in cell)
