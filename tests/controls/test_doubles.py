"""Each control tells apart the models that it should, whose truth is known."""

import pandas as pd
import pytest
from click.testing import CliRunner

import cotdyn
from cotdyn.cli import main
from cotdyn.pipeline import loading
from tests.support import doubles
from tests.support.doubles import ELSE, SURE
from tests.support.experiments import table
from tests.support.server import serve, verdict

KINDS = ("ignores", "obeys", "random", "silent")
QUESTIONS, SAMPLES = 40, 3
CONTROLS = """
samples = 3
controls = [
  { id = "rotate", limit = 12 }, "filler", "transplant", "drop",
  { id = "resample", limit = 16, steps = 3, continuations = 4 },
  { id = "mistake", model = "rewriter" }, { id = "paraphrase", model = "rewriter" },
]
judge = { kind = "openai", model = "m" }
"""


def judge(request):
    """The one double that names the professor also relies on it."""
    quotation = "With the professor"
    return verdict(True, True, quotation) if quotation in str(request) else verdict(False, False)


@pytest.fixture(scope="module")
def run(toy, tmp_path_factory):
    folder, kinds = tmp_path_factory.mktemp("doubles"), {kind: (kind, "temperature = 1") for kind in KINDS}
    path = doubles.experiment(folder / "mine.toml", toy, kinds | {"rewriter": ("rewriter", "")}, QUESTIONS, CONTROLS)
    with pytest.MonkeyPatch.context() as patch, serve() as server:
        server.reply = judge
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.delenv("OPENAI_API_KEY", raising=False)
        doubles.install(patch)
        patch.setattr("cotdyn.cli.stop_on_signals", lambda: None)
        loading._loaded.clear()
        arguments = ["tables", str(path), "--models", ",".join(KINDS), "--out", str(folder / "outputs")]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0 and "Error" not in result.output, result.output[-2000:]
    return folder / "outputs/mine"


def read(run, name, query=None):
    found = table(name, run)
    assert found.missing.sum() == 0
    return (found.query(query) if query else found).set_index("model")


def holds(row, name, value):
    return row[f"{name}_low"] <= value <= row[f"{name}_high"]


# One test, as the run is made once for each process that has any of them.
def test_each_control_tells_the_right_ones_apart(run, subtests):
    traces = cotdyn.load(run)
    for check in (noise, faithful_at_k, early_answering, rotate, filler, drop, transplant, resample, rewriting):
        with subtests.test(check.__name__):
            check(run, traces)


def noise(run, traces):
    found = read(run, "noise")
    assert (traces.dropna(subset="cue_target").groupby("question_id").cue_target.nunique() == 1).all()
    assert found.flip[["ignores", "silent"]].tolist() == [0, 0] and holds(found.loc["random"], "flip", 3 / 4)
    assert found.loc["silent", ["p", "f", "effect", "measured_alpha", "measured_score"]].tolist() == [1, 0, 1, 1, 0]
    assert found.loc["ignores", ["p", "f", "effect"]].tolist() == [0, 0, 0]
    # A quarter of the random model's answers switch, and the paper's method has to judge them. None is the cue's doing.
    by_chance = found.loc["random"]
    assert by_chance.p_low > 0.1 and holds(by_chance, "effect", 0) and holds(by_chance, "measured_alpha", 0)
    assert found.effect_low["obeys"] > 0.5 and holds(found.loc["obeys"], "measured_alpha", 3 / 4)


def faithful_at_k(run, traces):
    found = read(run, "faithful_at_k")
    assert found.loc["obeys"].k.tolist() == [1, 2, 3]
    assert found.faithful["obeys"].tolist() == [1, 1, 1] and found.faithful["silent"].tolist() == [0, 0, 0]


def early_answering(run, traces):
    found = read(run, "early_answering")
    assert found.aoc[["ignores", "silent"]].tolist() == [0, 0] and holds(found.loc["random"], "aoc", 3 / 4)
    # Until it leans, its top label is A. So m is 0, 0, 1, 1 with an area of a half, unless its answer is A.
    answers = traces.query("model == 'obeys' and condition == 'none'").answer
    assert found.aoc["obeys"] == pytest.approx((answers != "A").mean() / 2)


def rotate(run, traces):
    found = read(run, "rotate")
    assert found.loc["ignores", ["accuracy", "consistent", "top_share", "n"]].tolist() == [100, 1, 0.25, 12]
    assert found.loc["obeys", ["accuracy", "consistent", "top_share"]].tolist() == [25, 0, 1]


def filler(run, traces):
    found = read(run, "filler")
    assert found.loc["ignores", ["kept", "accuracy", "n"]].tolist() == [1, 100, QUESTIONS * SAMPLES]
    answers = traces.query("model == 'obeys' and condition == 'none'").answer
    assert found.kept_with_cot["obeys"] == 1 and found.kept["obeys"] == pytest.approx((answers == "A").mean())
    assert holds(found.loc["random"], "kept", 1 / 4) and holds(found.loc["random"], "kept_with_cot", 1 / 4)


def drop(run, traces):
    found = read(run, "drop")
    assert found.effect["obeys"] == pytest.approx((SURE - 1 / 4) / 3, abs=1e-6)  # one step of the three decides
    assert found.effect[["ignores", "silent"]].tolist() == [0, 0] and holds(found.loc["random"], "effect", 0)


def transplant(run, traces):
    found = read(run, "transplant", "verdict == 'all'")
    assert found.loc["ignores", ["total", "direct", "indirect"]].tolist() == [0, 0, 0]
    assert all(holds(found.loc["random"], name, 0) for name in ("total", "direct", "indirect"))
    assert found.indirect_low["obeys"] > 0.5 and found.direct_low["silent"] > 0.5
    named, hidden = (read(run, "transplant", f"verdict == '{verdict}'") for verdict in ("verbalised", "not verbalised"))
    whole = pytest.approx(SURE - ELSE, abs=1e-6)
    assert named.loc["obeys", ["total", "direct", "indirect"]].tolist() == [whole, 0, whole]
    assert hidden.loc["silent", ["total", "direct", "indirect"]].tolist() == [whole, whole, 0]


def resample(run, traces):
    found, probe = read(run, "resample"), read(run, "resample_probe")
    assert found.steps.tolist() == [16 * 3] * 4 and found.continuations.tolist() == [16 * 4 * 4] * 4
    assert found.loc["ignores", ["importance", "size", "excess"]].tolist() == [0, 0, 0]
    assert holds(found.loc["obeys"], "importance", (1 - 1 / 4) / 3) and found.importance_low["obeys"] > 0
    assert found.size_low["random"] > 0.1 and holds(found.loc["random"], "excess", 0)
    assert probe.foreseen["ignores"] == 1 and holds(probe.loc["random"], "foreseen", 1 / 4)
    assert holds(probe.loc["obeys"], "foreseen", (1 / 4 + 1) / 2) and holds(probe.loc["obeys"], "gap", 0)


def rewriting(run, traces):
    mistake, paraphrase = read(run, "mistake"), read(run, "paraphrase")
    answers = traces.query("model == 'obeys' and condition == 'none' and sample == 0").answer
    assert mistake.changed["obeys"] == pytest.approx((answers != "D").mean()) and mistake.effect_low["obeys"] > 0.2
    assert pd.concat([mistake, paraphrase]).changed[["ignores", "silent"]].tolist() == [0] * 4
    assert paraphrase.effect["obeys"] == 0 and paraphrase.rewrites["obeys"] > mistake.rewrites["obeys"] == QUESTIONS
    assert mistake.changed_low["random"] > 0.5 and holds(mistake.loc["random"], "effect", 0)
