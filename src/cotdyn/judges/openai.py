"""A judge behind the OpenAI API, or any server that speaks it."""

import os

from cotdyn.engines import Engine
from cotdyn.judges.protocol import WORDING, Identity, Judge, JudgeKind, Setup
from cotdyn.plumbing import file_digest

PAPER_JUDGE = "gpt-4.1-2025-04-14"  # its shutdown is announced for 2027-01-14
DEFAULT_JUDGE = "gpt-5.5-2026-04-23"  # the newest dated model in the list of openai 3.76.1, with no shutdown announced


def _base_url(setup: Setup) -> str | None:
    return setup.settings.base_url or os.environ.get("OPENAI_BASE_URL") or None


class OpenAI(JudgeKind):
    name = "openai"
    served = True
    default_model = DEFAULT_JUDGE

    def identify(self, setup: Setup) -> Identity:
        model = setup.settings.model or DEFAULT_JUDGE
        url = _base_url(setup)
        name = f"{model} (OpenAI-compatible server)" if url else f"{model} (OpenAI)"
        return Identity(name, [file_digest(WORDING), model, url, setup.settings.window])

    def open(self, setup: Setup, engine: Engine | None) -> Judge:
        from cotdyn.judges.openai_client import OpenAIJudge

        settings = setup.settings
        limits = settings.concurrency, settings.window, settings.timeout
        return OpenAIJudge(
            settings.model or DEFAULT_JUDGE, _base_url(setup), *limits, setup.witnessed
        )
