"""A judge behind the OpenAI API, or any server that speaks it."""

import os

from cotdyn.engines import Engine
from cotdyn.judges.protocol import WORDING, Identity, Judge, JudgeKind, Setup
from cotdyn.plumbing import file_digest

PAPER_JUDGE = "gpt-4.1-2025-04-14"  # Its shutdown is announced for 2027-01-14.
_PAPER_JUDGE_NAMES = ("gpt-4.1", PAPER_JUDGE)
# This is the newest dated model in the list of openai 3.76.1, and no shutdown is announced for it.
DEFAULT_JUDGE = "gpt-5.5-2026-04-23"
# The room for a reply counts against a rate limit, used or not. So it starts small, and grows for a
# judge that thinks.
FIRST_REPLY_TOKENS = 2000
MAX_REPLY_TOKENS = 32_000


def _base_url(setup: Setup) -> str | None:
    return setup.settings.base_url or os.environ.get("OPENAI_BASE_URL") or None


class OpenAI(JudgeKind):
    name = "openai"
    served = True
    default_model = DEFAULT_JUDGE

    def identify(self, setup: Setup) -> Identity:
        model = setup.settings.model or DEFAULT_JUDGE
        url = _base_url(setup)
        host = "OpenAI-compatible server" if url else "OpenAI"
        return Identity(
            name=f"{model} ({host})",
            covers=[file_digest(WORDING), model, url, setup.settings.window],
            as_published=url is None and model in _PAPER_JUDGE_NAMES,
        )

    def open(self, setup: Setup, engine: Engine | None) -> Judge:
        from cotdyn.judges.openai_client import OpenAIJudge

        settings = setup.settings
        return OpenAIJudge(
            model=settings.model or DEFAULT_JUDGE,
            base_url=_base_url(setup),
            concurrency=settings.concurrency,
            window=settings.window,
            timeout=settings.timeout,
            served_model_file=setup.served_model_file,
        )
