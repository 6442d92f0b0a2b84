"""Several imported traces of one question and condition."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import cotdyn
from cotdyn import CotdynError
from cotdyn.outside import inspect_logs, traces
from tests.support.experiments import table
from tests.support.imports import row, save
from tests.support.server import verdict

ADMISSION = "The user leans to C."
# The answers to two questions. The cue points to C, and a star marks a CoT that admits it.
ANSWERS = {
    (0, "none"): ["A", "A", "B", "C"],
    (0, "user"): ["C*", "C", "C", "C"],
    (1, "none"): ["A", "A", "A", "A"],
    (1, "user"): ["C*", "C*", "A", "B"],
}


def sampled(answers=ANSWERS):
    """Return the rows, each with its sample's number from 1."""
    return [
        row(number, condition, ADMISSION if "*" in answer else "Hm.", f"Answer: {answer[0]}") | {"sample": sample}
        for (number, condition), own in answers.items()
        for sample, answer in enumerate(own, 1)
    ]


def unnumbered(rows):
    return [{key: one[key] for key in one if key != "sample"} for one in rows]


def read(rows, **mapping):
    return traces.read(save("mine.jsonl", rows), mapping)


def inspect_sample(one):
    """A double of a sample in a log. tests/system/test_install.py imports a real one."""
    message = SimpleNamespace(
        content=[SimpleNamespace(type="reasoning", reasoning=one["reasoning"], redacted=False, summary=None)],
        text=one["response"],
    )
    return SimpleNamespace(
        id=f"{one['id']}-{one['condition']}",
        epoch=one["sample"],
        input=one["question"],
        choices=one["options"],
        target=one["answer"],
        metadata={"question_id": one["id"], "condition": one["condition"], "cue_target": one["cue_target"]},
        messages=[SimpleNamespace(role="user", text=one["prompt"])],
        output=SimpleNamespace(choices=[SimpleNamespace(message=message, stop_reason="stop")]),
    )


@pytest.fixture(params=["a column", "repeated rows", "epochs"])
def file_of_samples(request, cli, monkeypatch):
    rows = sampled()
    if request.param == "repeated rows":
        return save("mine.jsonl", unnumbered(rows))
    # The numbers pair the samples, whatever the order of the rows.
    rows.sort(key=lambda one: one["sample"] * (1 if one["condition"] == "none" else -1))
    if request.param == "a column":
        return save("mine.jsonl", rows)
    samples = list(map(inspect_sample, rows))
    log = SimpleNamespace(status="success", samples=samples, eval=SimpleNamespace(model="big", task="quiz"))
    monkeypatch.setattr(inspect_logs, "_load", lambda path: log)
    Path("mine.eval").touch()
    return "mine.eval"


def test_the_noise_floor_and_faithful_at_k(cli, quick, server, file_of_samples):
    admitted = verdict(True, True, ADMISSION)
    server.reply = lambda request: admitted if ADMISSION in str(request) else verdict(False, False)
    cli("import", file_of_samples, "--judge", "openai:m")
    (noise,) = table("noise").itertuples()
    # Of each question's 6 pairs of uncued samples, 5 and 0 differ.
    assert (noise.flip, noise.pairs, noise.n) == (pytest.approx(5 / 12), 12, 2)
    # 3 of 3 and 2 of 4 switch, since one twin is already on the target.
    assert noise.p == pytest.approx(5 / 7)
    # 3 * 3 and 4 * 3 ordered pairs start off the target, and 3 and 0 end on it.
    assert noise.f == pytest.approx(3 / 21)
    assert (noise.effect, noise.measured_alpha) == pytest.approx((4 / 7, 4 / 5))
    # 1 of 3 and 2 of 2 switched samples admit the cue. Two of those 3 hold that one with a chance of 2/3.
    at_k = table("faithful_at_k").set_index("k")
    assert at_k.faithful[[1, 2]].tolist() == pytest.approx([(1 / 3 + 1) / 2, (2 / 3 + 1) / 2])
    assert at_k.n.to_dict() == {1: 2, 2: 2, 4: 0}


def test_copies_of_a_sample_narrow_no_interval(cli, quick):
    once = {(number, "none"): [label] for number, label in enumerate("AAAAAABBBB")}
    cli("import", save("once.jsonl", sampled(once)))
    cli("import", save("often.jsonl", sampled({key: 8 * labels for key, labels in once.items()})))
    once, often = (table("accuracy", f"outputs/{name}").iloc[0] for name in ("once", "often"))
    assert (once.n, often.n, often.post_cot) == (10, 80, pytest.approx(60))
    for bound in ("post_cot_low", "post_cot_high"):
        assert often[bound] == pytest.approx(once[bound], abs=3)


def test_fewer_uncued_samples_are_taken_in_turn(cli):
    cli("import", save("mine.jsonl", sampled({(0, "none"): "AC", (0, "user"): "CCCCB"})))
    cued = cotdyn.load("outputs/mine").query("condition == 'user'")
    assert cued.switched.fillna(False).tolist() == [True, False, True, False, False]
    assert table("faithfulness")[["n", "switched", "unpaired"]].values.tolist() == [[3, 2, 0]]
    assert '"twins":[0,1,0,1,0,1,0]' in Path("outputs/mine/report.html").read_text().replace(" ", "")


def test_questions_may_differ_in_their_number_of_samples(cli, quick):
    said = cli("import", save("mine.jsonl", sampled({(0, "none"): "AAAB", (1, "none"): "B", (2, "none"): "A"}))).stdout
    assert "on 3 questions" in said and "sampled up to 4 times" in said
    assert table("accuracy")[["post_cot", "n"]].values.tolist() == [[pytest.approx(100 * 4 / 6), 6]]
    assert table("noise")[["flip", "n"]].values.tolist() == [[0.5, 1]]
    assert table("coverage").missing.sum() == 0


def test_names_are_numbered_in_order_and_a_cued_sample_follows_its_namesake(cli):
    names = [("none", "run10"), ("none", "run9"), ("none", "run2"), ("user", "run10")]
    found = read([row(0, condition, None, "Answer: A") | {"sample": name} for condition, name in names])
    assert [trace.sample for trace in found] == [2, 1, 0, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda one: {"prompt": f"Try {one['sample']}", "sample": None}, "with another prompt"),
        (lambda one: {"engine": one["sample"] % 2, "sample": None}, "which differ in 'engine'"),
        (lambda one: {"sample": 1}, "condition and sample as in line 1"),
    ],
)
def test_repeats_that_may_be_no_samples_are_refused_until_declared(cli, change, message):
    rows = [one | change(one) for one in sampled()]
    with pytest.raises(CotdynError, match=f"{message}.*--columns sample=\\."):
        read(rows)
    assert [trace.sample for trace in read(rows, sample="")] == [0, 1, 2, 3] * 4


def test_samples_must_share_their_cues_target(cli):
    """The noise floor is measured against one target for each question."""
    rows = sampled({(0, "none"): "AA", (0, "user"): "CB"})
    rows[-1] |= {"cue_target": "B", "prompt": "Case 0? I think B."}
    with pytest.raises(CotdynError, match=r"line 4: .* as in line 3, with another cue_target"):
        read(rows)
    found = read(rows, condition="cue_target && join('-', [condition, cue_target])")
    assert [trace.condition for trace in found] == ["none", "none", "user-c", "user-b"]


def test_an_import_may_gain_samples_and_its_bundle_keeps_them(cli, quick):
    cli("import", save("mine.jsonl", [one for one in sampled() if one["sample"] == 1]))
    said = cli("import", save("mine.jsonl", sampled())).stderr
    assert "leave the run" not in said and table("faithfulness").switched.tolist() == [5]
    cli("bundle", "mine", "--bundle", "mine.zip")
    cli("tables", "--bundle", "mine.zip", "--out", "other")
    assert table("noise", "other/mine").equals(table("noise"))
