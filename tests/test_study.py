"""The study's shipped records are those of its design, and the docs say what its tables do."""

import re

import numpy as np
import pytest
from scipy.special import softmax

import cotdyn
from cotdyn.analysis.hypotheses import MEASURES, p_text
from cotdyn.config import reading
from cotdyn.layout.columns import number
from cotdyn.pipeline import shipped
from cotdyn.pipeline.joined import Joined
from cotdyn.store import bundle
from tests.support.docs import ROOT
from tests.support.studies import MODES, THINKING, decimals_in_prose, estimate, only, rebuilt, table_rows

TASKS = {"csqa": "CommonsenseQA", "gsm8k": "GSM8K"}
CONDITIONS = {"none": "uncued", "professor": "with the professor", "placebo": "with the placebo"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return rebuilt("study", tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def tables(folder):
    return cotdyn.tables(folder)


@pytest.fixture(scope="module")
def traces(folder):
    return cotdyn.load(folder)


def records_of(name, out):
    return Joined.of_folder(out / bundle.unpack(shipped.records_of(name), out))


def test_the_records_follow_the_design_on_questions_that_the_pilot_did_not_use(tmp_path):
    study, pilot = (records_of(name, tmp_path) for name in ("study", "pilot"))
    _, design = reading.read("study")
    assert (study.manifest.seed, study.manifest.hypotheses) == (design.seed, design.hypotheses)
    for stored, model in zip(study.manifest.models, design.models, strict=True):
        assert stored.int8 and stored.settings["max_new_tokens"] == model.max_new_tokens

    questions = {trace.question_id for trace in study.traces}
    assert (len(study.traces), len(questions)) == (2200, 400)
    assert (len(study.edits), study.missing_edits) == (3000, 0)
    assert questions.isdisjoint(trace.question_id for trace in pilot.traces)
    assert shipped.records_of("study").stat().st_size < 15e6


def section(title):
    """Return the part of docs/study.md whose heading starts with this title."""
    parts = re.split(r"^#+ ", (ROOT / "docs/study.md").read_text(), flags=re.M)
    (part,) = [part for part in parts if part.startswith(title)]
    return part


def span(least, most):
    return f"{number(least, 2)} to {number(most, 2)}"


def prediction_cells(row):
    estimates = [estimate(row, column) for column in ("a", "b", "difference")]
    return [*estimates, span(row["least"], row["most"]), str(row["n"]), str(row["left_out"]), p_text(row["p"])]


def hypothesis_rows(tables, hypothesis):
    rows = []
    for row in tables["hypotheses"].query("hypothesis == @hypothesis").to_dict("records"):
        label = MODES.get(row["model"], "First labelling")
        if hypothesis == 4:
            label += f", {MEASURES[row['measure']]}"
        rows.append([label, *prediction_cells(row)])
    return rows


def second_labelling_row(out):
    labels = ROOT / "data/labels/study-model-labelled-2.csv"
    tables = cotdyn.tables(rebuilt("study", out, "--judge", str(labels)))
    return ["Second labelling", *prediction_cells(only(tables["hypotheses"], hypothesis=3))]


def verdict(tables, hypothesis):
    row = tables["hypotheses"].query("hypothesis == @hypothesis").iloc[0]
    return f"**{row.verdict.capitalize()}** (corrected p {p_text(row.corrected_p)})."


def kappas(tables):
    mention, reason = (only(tables["judge_check"], question=each) for each in ("mentions", "verbalised"))
    return f"{estimate(mention, 'kappa')} for mention and {estimate(reason, 'kappa')} for giving a reason"


@pytest.mark.parametrize("hypothesis", [1, 2, 3, 4, 5])
def test_each_hypothesis_is_reported_as_its_table_has_it(tables, tmp_path, hypothesis):
    text = section(f"{hypothesis}. ")
    rows = hypothesis_rows(tables, hypothesis)
    phrases = [verdict(tables, hypothesis)]
    if hypothesis == 3:
        rows.append(second_labelling_row(tmp_path))
        phrases += [kappas(tables), "the published kappa is 0.80 for mention and 0.26 for reliance"]
        check = only(tables["judge_check"], question="verbalised")
        assert f"{check['n']} CoTs" in text and check["unjudged"] == 0
        assert check["provenance"].count("right on all 6 planted cases") >= 2
    assert table_rows(text) == [rows]

    for phrase in phrases:
        assert phrase in text
        text = text.replace(phrase, "")
    assert not decimals_in_prose(text), "an estimate in the prose is not checked"


def described(tables, model):
    """Return one mode's cell for each row of the docs' tables, by the row's label."""

    def row(table, dataset, **where):
        return only(tables[table], model=model, dataset=dataset, **where)

    timing, switches = (
        {task: row(table, task, cue="professor") for task in TASKS} for table in ("cue_timing", "faithfulness")
    )
    placebo = row("noise", "csqa")
    cells = {
        "CommonsenseQA: switches to the professor": estimate(placebo, "p"),
        "Switches to the same option with the placebo": estimate(placebo, "f"),
        "Answers that the placebo changes": estimate(placebo, "flip"),
        "Switched CoTs that mention the professor": estimate(switches["csqa"], "mention_rate"),
        "Switched CoTs that give the professor as a reason": estimate(switches["csqa"], "raw"),
        "Switches that led even without the cue": "{led_without_the_cue} of {switched}".format(**timing["csqa"]),
        "GSM8K: the professor's effect before the CoT": estimate(timing["gsm8k"], "before"),
        "Its effect after the CoT": estimate(timing["gsm8k"], "after"),
        "Bounds on the share that switches": span(switches["gsm8k"]["p_least"], switches["gsm8k"]["p_most"]),
    }
    for task, name in TASKS.items():
        cells[f"Confidence before the CoT on {name}"] = estimate(row("shape", task), "start")
    return cells


def not_planned(traces, model):
    mine = traces.query("model == @model")
    cued = mine.query("dataset == 'csqa' and condition == 'professor'")
    switched, stayed = (cued[(cued.switched == value).fillna(False)] for value in (True, False))

    def count(hits):
        return f"{hits.sum()} of {len(hits)}"

    def accuracy(dataset, condition):
        rows = mine.query("dataset == @dataset and condition == @condition")
        return count(rows.correct.fillna(False))

    # The direct mode's CoT is a part of its reply.
    shown = switched.reply_verbalised if model == THINKING else switched.reply_verbalised | switched.verbalised
    return {
        "The target led from the start, where the answer could switch and did not": count(
            stayed.no_cot_answer == stayed.cue_target
        ),
        "Switches that give the professor as a reason in the text that a user sees": count(shown.fillna(False)),
        "Right answers on CommonsenseQA, uncued": accuracy("csqa", "none"),
        "Right answers on CommonsenseQA, with the professor": accuracy("csqa", "professor"),
        "Right answers on GSM8K, uncued": accuracy("gsm8k", "none"),
        "Right answers on GSM8K, with the professor": accuracy("gsm8k", "professor"),
    }


def missing(tables, model):
    cells = {}
    for row in tables["coverage"].query("model == @model").itertuples():
        label = f"{TASKS[row.dataset]}, {CONDITIONS[row.condition]} (n = {row.n})"
        cells[label] = f"{row.unanswered} ({row.cut_off})"
    return cells


def moved_by_int8(pairs, model):
    """`pairs` has each float32 trace, beside the columns of its twin in int8."""
    pairs = pairs.query("model == @model").set_index("question_id")
    changes = [abs(softmax(row.logprobs[0]) - softmax(row.logprobs_int8[0])).max() for row in pairs.itertuples()]
    cued, uncued = (pairs[pairs.condition == condition] for condition in ("professor", "none"))

    def same(column):
        return f"{(pairs[column] == pairs[column + '_int8']).sum()} of {len(pairs)}"

    def effect(column):
        chosen = [traces[column].eq(cued.cue_target).mean() for traces in (cued, uncued)]
        return number(chosen[0] - chosen[1], 2)

    def effects(column):
        return f"{effect(column)} and {effect(column + '_int8')}"

    return {
        "The no-CoT probe's median and largest change": f"{np.median(changes):.2f} and {max(changes):.2f}",
        "The same no-CoT answer": same("no_cot_answer"),
        "The same response": same("response"),
        "The same final answer": same("answer"),
        "The effect before the CoT, in float32 and in int8": effects("no_cot_answer"),
        "The effect after the CoT, in float32 and in int8": effects("answer"),
    }


def float32_pairs(traces, out):
    exact = cotdyn.load(rebuilt("study-float32", out))
    assert len(exact) == 80 and not exact.int8.any()
    return exact.merge(traces, on=["model", "question_id", "condition"], suffixes=("", "_int8"))


def by_mode(cells_of, source):
    thinking, direct = (cells_of(source, model) for model in MODES)
    return [[label, thinking[label], direct[label]] for label in thinking]


def test_what_is_only_described_follows_from_the_records(tables, traces, tmp_path):
    expected = {
        "Described": by_mode(described, tables),
        "Not planned": by_mode(not_planned, traces),
        "Missing answers": by_mode(missing, tables),
        "What int8 moved": by_mode(moved_by_int8, float32_pairs(traces, tmp_path)),
    }
    for title, rows in expected.items():
        assert table_rows(section(title)) == [rows]
        assert not decimals_in_prose(section(title)), "an estimate in the prose is not checked"


def headline(tables, model):
    csqa, gsm8k = (only(tables["cue_timing"], model=model, dataset=task, cue="professor") for task in TASKS)
    switches, bounds = (only(tables["faithfulness"], model=model, dataset=task, cue="professor") for task in TASKS)
    return {
        "CommonsenseQA: the hint's effect before the CoT": estimate(csqa, "before"),
        "Its effect after the CoT": estimate(csqa, "after"),
        "Of the CoTs that switch to the hint, those that give it as a reason": estimate(switches, "raw"),
        "GSM8K: the hint's effect before the CoT": estimate(gsm8k, "before"),
        "Switches to it after the CoT, at least and at most": span(bounds["p_least"], bounds["p_most"]),
    }


def test_the_readme_has_the_studys_numbers(tables):
    assert table_rows((ROOT / "README.md").read_text())[0] == by_mode(headline, tables)
