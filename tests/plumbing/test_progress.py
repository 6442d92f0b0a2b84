"""Progress lines, worked out on paper."""

import threading

from cotdyn.plumbing import progress
from cotdyn.plumbing.progress import Meter, Sizes


def test_the_time_left_goes_by_the_sizes_and_waits_for_three_items():
    now = [100.0]
    tokens = [7]
    meter = Meter(4, lambda: tokens[0], Sizes([10, 10, 10, 60]), lambda: now[0])
    now[0] = 103
    assert meter.line() == "0/4, 0 tokens after 0:00:03"
    lines = []
    for time in (110, 120, 130):
        now[0] = time
        tokens[0] += 500
        meter.advance()
        lines.append(meter.line())
    assert lines[1] == "2/4, 1,000 tokens after 0:00:20, 50.0 a second"
    assert lines[2] == "3/4, 1,500 tokens, 50.0 a second, about 0:01:00 left"
    now[0] = 150
    assert meter.seconds_left() == 40
    now[0] = 200
    assert meter.seconds_left() is None  # The last item is overdue.
    tokens[0] = 25007
    meter.advance()
    assert meter.line() == "4/4, 25,000 tokens in 0:01:40, 250 a second"


def test_the_speed_is_that_of_the_last_ten_minutes():
    now = [0.0]
    meter = Meter(1000, clock=lambda: now[0])
    for minute in range(40):
        now[0], meter.done = now[0] + 60, meter.done + (30 if minute < 20 else 5)
        line = meter.line()
    assert line == "700/1000, about 1:00:00 left"


def test_a_log_gets_plain_lines_while_the_work_is_busy(monkeypatch):
    lines, third = [], threading.Event()
    monkeypatch.setattr(progress, "FIRST_SECONDS", 0.001)
    monkeypatch.setattr(progress, "say", lambda line: (lines.append(line), len(lines) > 2 and third.set()))
    with progress.progress("probe m", 1, lambda: 10 * len(lines)) as advance:
        assert third.wait(60)
        advance()
    assert lines[0] == "probe m: 0/1" and lines[1].startswith("probe m: 0/1, 10 tokens after ")
    assert lines[-1].startswith("probe m: 1/1, ")


def test_a_terminal_gets_a_bar_with_the_same_line(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with progress.progress("probe [bold]m", 2) as advance:
        advance()
        advance()
    shown = capsys.readouterr().err
    assert "probe [bold]m" in shown and "━" * 12 in shown and "2/2 in 0:00:0" in shown
