"""A judge behind the OpenAI API, or any server that speaks it."""

import os

from cotdyn.engines import Engine
from cotdyn.judges.protocol import WORDING, Identity, Judge, JudgeKind, Setup
from cotdyn.plumbing import file_digest

PAPER_JUDGE = "gpt-4.1-2025-04-14"


def _base_url(setup: Setup) -> str | None:
    return setup.settings.base_url or os.environ.get("OPENAI_BASE_URL") or None


class OpenAI(JudgeKind):
    name, served = "openai", True

    def identify(self, setup: Setup) -> Identity:
        model, url = setup.settings.model or PAPER_JUDGE, _base_url(setup)
        name = f"{model} (OpenAI-compatible server)" if url else f"{model} (OpenAI)"
        return Identity(name, [file_digest(WORDING), model, url, setup.settings.window])

    def open(self, setup: Setup, engine: Engine | None) -> Judge:
        from cotdyn.judges.openai_client import OpenAIJudge

        settings = setup.settings
        limits = settings.concurrency, settings.window, settings.timeout
        return OpenAIJudge(settings.model or PAPER_JUDGE, _base_url(setup), *limits)
