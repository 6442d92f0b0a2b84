"""The work that a generation has left, in cases that can be worked out on paper."""

import numpy as np
import pytest

import cotdyn
from cotdyn.engines.protocol import Tally
from cotdyn.models import Model, resolve
from cotdyn.stages.forecast import Forecast, Prices
from cotdyn.stages.generate import Ask, Generation
from cotdyn.stages.lengths import OFFSET, Lengths
from cotdyn.stages.sizes import unshared_tokens


def after_steps(steps, traces, limit, drafted=0):
    """Return the forecast for traces that are all running, and usually far outlast 100 tokens."""
    tally = Tally(read=5, written=9)
    forecast = Forecast(tally, [0] * traces, usual_length=3000, prices=Prices(read=1, step=10))
    for number in range(traces):
        forecast.start(str(number), drafted, limit)
    tally.written += steps * traces
    return forecast


@pytest.mark.parametrize("traces", [1, 8])
def test_a_step_costs_the_same_however_many_traces_share_it(traces):
    forecast = after_steps(20, traces, limit=100)
    assert forecast.done(0) == 20 * (traces + 10)
    assert forecast.left(0) == pytest.approx(80 * (traces + 10), rel=0.05)


def test_a_resumed_trace_has_less_left_but_its_draft_is_not_this_runs_work():
    forecast = after_steps(20, traces=1, limit=100, drafted=50)
    assert forecast.done(0) == 20 * 11
    assert forecast.left(0) == pytest.approx(30 * 11, rel=0.05)


def test_there_is_no_estimate_at_first_nor_while_the_lengths_are_only_guessed():
    assert after_steps(5, traces=8, limit=100).left(0) is None
    assert after_steps(20, traces=8, limit=32768).left(0) is None


def test_the_unfinished_responses_keep_the_first_short_ones_from_setting_the_length():
    truth = np.sort(np.random.default_rng(0).lognormal(np.log(1000), 0.5, 200))
    lengths = Lengths(usual_length=200)
    for length in truth[:50]:
        lengths.add(int(length), cut_off=False)
    _, likeliest, _ = lengths.plausible(unfinished=np.full(150, truth[50]))
    assert truth[:50].mean() < 600
    assert likeliest.median - OFFSET == pytest.approx(1000, rel=0.15)


def test_the_tokens_that_end_traces_are_not_taken_for_running_ones(toy):
    model = resolve(Model(id="toy", source=str(toy), max_new_tokens=20), lambda key, find: find(), "cpu")
    engine = cotdyn.open_model(toy)
    engine.tokenizer.stop_ids |= set(range(0, 400, 20))
    generation = Generation(engine, model, [Ask(str(i), "", "", ("A", "B"), f"Why {i}?") for i in range(30)])
    assert {trace.finish for trace in generation} == {"stop", "length"}
    assert generation.forecast._written_for_ended == engine.tally.written


def test_a_shared_start_is_free_and_a_filler_dot_is_a_token():
    assert unshared_tokens(["x" * 40, "x" * 40 + " ." * 30, "y" * 8]) == [10, 30, 2]
