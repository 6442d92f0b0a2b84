"""Estimate how many tokens a generation still has to compute, before its lengths are known."""

from dataclasses import replace

from cotdyn.engines.protocol import Tally

# The usual length counts as this many finished traces. It also counts once for each running trace,
# because the first traces to end are the short ones.
PRIOR_TRACES = 4
# Traces that outlast the usual length are taken to have at least this share of it still to write.
LEAST_LEFT = 0.25


class Forecast:
    def __init__(self, tally: Tally, traces: int, usual_length: int) -> None:
        self._tally = tally
        self._tally_at_start = replace(tally)
        self._traces = traces
        self._usual_length = usual_length
        self._started = 0
        self._prompt_tokens = 0
        self._finished = 0
        self._finished_tokens = 0

    def start(self, prompt_tokens: int) -> None:
        self._started += 1
        self._prompt_tokens += prompt_tokens

    def finish(self, written: int) -> None:
        self._finished += 1
        self._finished_tokens += written

    def tokens_left(self) -> float:
        return self._tokens_to_read() + self._tokens_to_write()

    def _tokens_to_read(self) -> float:
        # Once some traces have ended, the tally shows what prompts share and what probes add.
        read = self._tally.read - self._tally_at_start.read
        so_far = read if self._finished else self._prompt_tokens
        return (self._traces - self._started) * (so_far / max(1, self._started))

    def _tokens_to_write(self) -> float:
        written = self._tally.written - self._tally_at_start.written
        written_by_running = max(0, written - self._finished_tokens)
        prior = PRIOR_TRACES + self._started - self._finished
        length = (self._finished_tokens + prior * self._usual_length) / (self._finished + prior)
        expected = (self._traces - self._finished) * length - written_by_running
        return max(expected, LEAST_LEFT * written_by_running)
