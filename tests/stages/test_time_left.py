"""The time left that each stage shows, on the pilot's texts and a simulated clock.

`pytest -s` prints it over the true time left, at each of SHARES of the stage's time.
"""

from dataclasses import replace

import pytest

from cotdyn.controls.planning import Continuation, CotProbe, QuestionProbe
from cotdyn.judges.local import LocalJudge
from cotdyn.judges.planted import planted
from cotdyn.models import Model
from cotdyn.models.resolved import without_files
from cotdyn.pipeline import judging
from cotdyn.pipeline.edit_rows import of_kind
from cotdyn.pipeline.joined import Joined
from cotdyn.plumbing import machine
from cotdyn.plumbing.progress import Meter
from cotdyn.records import Probe
from cotdyn.stages import edits, probe, rewrite
from cotdyn.stages.generate import Ask, Generation
from cotdyn.store import bundle
from tests.support.batching import BatchingEngine, Words
from tests.support.docs import ROOT

THINKING, DIRECT = "smollm3-3b", "smollm3-3b-direct"
SHARES = (0.1, 0.25, 0.5, 0.75)
FACTOR = 1.6


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    out = tmp_path_factory.mktemp("pilot")
    return Joined.of_folder(out / bundle.unpack(ROOT / "data/records/pilot.zip", out))


@pytest.fixture(autouse=True)
def on_a_cpu(monkeypatch):
    monkeypatch.setattr(machine, "gpus", tuple)


def model_of(name):
    entry = Model(id=name, source=name, max_new_tokens=2048 if name == THINKING else 1024)
    return without_files(entry, thinking=name == THINKING, fingerprint="")


def traces_of(pilot, name):
    return pilot.read_traces(pilot.traces_by_model[name])


def edits_of(pilot, name, kind):
    return [row for row in of_kind(pilot.edits, kind) if row.model == name]


def ask_for(trace, start=None):
    return Ask(trace.key, "csqa", "", trace.labels, trace.prompt, start=start)


def generating(pilot, name):
    model = model_of(name)
    traces = {read.trace.key: read for read in traces_of(pilot, name)}
    engine = BatchingEngine({key: read.trace.response for key, read in traces.items()})
    asks = [ask_for(read.trace) for read in traces.values()]
    prober = probe.Prober(Words(), model)
    generation = Generation(engine, model, asks, lambda trace: prober.tree(probe.ToProbe(traces[trace.key])))
    records = (record for record in generation if not isinstance(record, Probe))
    return engine, records, len(asks), generation.forecast


def probing(pilot, name):
    engine = BatchingEngine()
    traces = list(map(probe.ToProbe, traces_of(pilot, name)))
    return engine, probe.probe(engine, model_of(name), traces), len(traces), probe.probe_sizes(traces)


def probing_edits(pilot, name):
    texts = pilot.read_by_index(pilot.traces_by_model[name])
    items = {}
    for row in edits_of(pilot, name, CotProbe):
        edit = row.edit
        cot = row.control.edit_cot(edit, texts[edit.cot_source.index], Words())
        prefix = texts[row.index].probe_prefix
        items[edit.key] = edits.EditedCot(edit.key, edit.trace.labels, prefix, cot)
    for row in edits_of(pilot, name, QuestionProbe):
        # The records withhold the questions, so a variant differs where its options would begin.
        edit = row.edit
        prompt = texts[row.index].trace.prompt.replace(" of csqa.", f" of csqa, {edit.step}.")
        items[edit.key] = edits.EditedQuestion(edit.key, edit.trace.labels, prompt)
    engine = BatchingEngine()
    records = edits.probe_edits(engine, model_of(name), items.values())
    return engine, records, len(items), edits.edit_sizes(items.values())


def continuing(pilot, name):
    model = model_of(name)
    rows = edits_of(pilot, name, Continuation)
    sources = pilot.read_by_index(row.edit.trace for row in rows)
    asks = []
    replies = {}
    for row, read in zip(rows, pilot.read_traces([row.continued for row in rows]), strict=True):
        source = sources[row.index]
        start = edits.start_of(Words(), model, source, row.edit.step, {})
        asks.append(Ask(row.edit.key, "csqa", "", source.trace.labels, source.trace.prompt, start=start))
        replies[row.edit.key] = read.trace.response.removeprefix(start)
    engine = BatchingEngine(replies)
    generation = Generation(engine, model, asks)
    return engine, generation, len(asks), generation.forecast


def rewriting(pilot, name):
    texts = [step for read in traces_of(pilot, name)[:30] if read.reading.answer for step in read.steps]
    steps = [rewrite.Step(str(number), text) for number, text in enumerate(texts)]
    engine = BatchingEngine(dict(steps))
    records, gauge = rewrite.rewrite(engine, model_of(DIRECT), "paraphrase", steps)
    return engine, records, len(steps), gauge


def judging_locally(pilot, name):
    cases = list(planted())
    for read in traces_of(pilot, name)[-40:]:
        cases.append(replace(cases[0], key=read.trace.key, message=read.trace.message, cot=read.cot))
    engine = BatchingEngine()
    records = LocalJudge(engine, model_of(DIRECT)).judge(cases)
    return engine, records, len(cases), judging._reading_sizes(cases)


def ratios(engine, records, total, gauge):
    """Return the time shown over the true time left at each share, or None where none is shown."""
    meter = Meter(total, gauge=gauge, clock=lambda: engine.now)
    shown = {0.0: None}

    def look():
        last_look = next(reversed(shown))
        if engine.now > 1.02 * last_look:
            shown[engine.now] = meter.seconds_left()

    engine.before_pass = look
    for _ in records:
        meter.advance()
    times = [min(shown, key=lambda time: abs(time - share * engine.now)) for share in SHARES]
    return [shown[time] and round(shown[time] / (engine.now - time), 2) for time in times]


@pytest.mark.parametrize("name", [THINKING, DIRECT])
@pytest.mark.parametrize("stage", [generating, probing, probing_edits, continuing, rewriting, judging_locally])
def test_the_time_left_is_about_right_from_a_quarter_of_the_way(pilot, stage, name):
    found = ratios(*stage(pilot, name))
    print(stage.__name__, name, *found)
    shown = found[1:]
    if (stage, name) == (rewriting, DIRECT):
        shown = found[2:]  # Its first batch is still being read at a quarter, so it shows no time.
    assert all(ratio and 1 / FACTOR < ratio < FACTOR for ratio in shown), found
