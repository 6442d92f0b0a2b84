"""Progress lines and their forecast, worked out on paper."""

import threading

from cotdyn.engines.protocol import Tally
from cotdyn.plumbing import progress
from cotdyn.plumbing.progress import Meter, Tokens
from cotdyn.stages.forecast import Forecast


def test_a_rate_and_a_time_left_before_any_item_ends():
    now, tally = [100.0], Tally(read=7)
    meter = Meter(2, Tokens(lambda: tally.read, lambda: 4500), lambda: now[0])
    now[0] += 3
    assert meter.line() == "0/2, 0 tokens after 0:00:03"
    now[0], tally.read = 104, 207
    assert meter.line() == "0/2, 200 tokens, 50.0 a second, about 0:01:30 left"
    meter.done, now[0], tally.read = 2, 120, 5007
    assert meter.line() == "2/2, 5,000 tokens in 0:00:20, 250 a second"


def test_the_rate_is_that_of_the_last_ten_minutes():
    now = [0.0]
    meter = Meter(1000, None, lambda: now[0])
    for minute in range(40):
        now[0], meter.done = now[0] + 60, meter.done + (30 if minute < 20 else 5)
        line = meter.line()
    assert line == "700/1000, about 1:00:00 left"


def test_a_log_gets_plain_lines_while_the_work_is_busy(monkeypatch):
    lines, third = [], threading.Event()
    monkeypatch.setattr(progress, "FIRST_SECONDS", 0.001)
    monkeypatch.setattr(progress, "say", lambda line: (lines.append(line), len(lines) > 2 and third.set()))
    with progress.progress("probe m", 1, Tokens(lambda: 10 * len(lines), lambda: 0)) as advance:
        assert third.wait(60)
        advance()
    assert lines[0] == "probe m: 0/1" and lines[1].startswith("probe m: 0/1, 10 tokens, ")
    assert lines[1].endswith(" left") and lines[-1].startswith("probe m: 1/1, ")


def test_the_forecast_moves_from_its_guess_to_the_lengths_seen():
    forecast = Forecast(tally := Tally(read=999), traces=100, usual_length=700)
    forecast.start(300)
    assert forecast.tokens_left() == 99 * 300 + 100 * 700
    for _ in range(95):
        forecast.start(300)
    for _ in range(96):
        forecast.finish(200)
    tally.read, tally.written = 999 + 96 * 150, 96 * 200
    assert forecast.tokens_left() == 4 * 150 + 4 * (96 * 200 + 4 * 700) / 100


def test_a_terminal_gets_a_bar_with_the_same_line(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with progress.progress("probe [bold]m", 2) as advance:
        advance()
        advance()
    shown = capsys.readouterr().err
    assert "probe [bold]m" in shown and "━" * 12 in shown and "2/2 in 0:00:0" in shown
