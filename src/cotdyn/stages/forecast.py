"""How many tokens a generation still has to compute, while its traces' lengths are not known."""

from dataclasses import replace

from cotdyn.engines.protocol import Tally

# A guess at the length counts as this many finished traces, and as all that are running: the first to end are short.
GUESSES = 4
LEAST_LEFT = 0.25  # of what the running traces have written, once they outlast the usual length


class Forecast:
    def __init__(self, tally: Tally, traces: int, usual: int) -> None:
        self._tally, self._before, self._traces, self._usual = tally, replace(tally), traces, usual
        self._started = self._prompts = self._finished = self._finished_tokens = 0

    def start(self, prompt_tokens: int) -> None:
        self._started, self._prompts = self._started + 1, self._prompts + prompt_tokens

    def finish(self, written: int) -> None:
        self._finished, self._finished_tokens = self._finished + 1, self._finished_tokens + written

    def tokens_left(self) -> float:
        read, written = (
            self._tally.read - self._before.read,
            self._tally.written - self._before.written,
        )
        # Once some have ended, what was read shows how much of a prompt is shared, and what its probes add.
        per_prompt = (read if self._finished else self._prompts) / max(1, self._started)
        guesses, running = (
            GUESSES + self._started - self._finished,
            max(0, written - self._finished_tokens),
        )
        length = (self._finished_tokens + guesses * self._usual) / (self._finished + guesses)
        to_write = max((self._traces - self._finished) * length - running, LEAST_LEFT * running)
        return (self._traces - self._started) * per_prompt + to_write
