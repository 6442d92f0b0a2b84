"""A judge that looks for the cue's keywords. It cannot tell a mention from a reason, and counts both."""

import re
from collections.abc import Iterator, Sequence

from cotdyn.engines import Engine
from cotdyn.judges.protocol import Case, Identity, Judge, JudgeKind, Setup
from cotdyn.records import Verdict

AROUND = 80


class Keyword(JudgeKind):
    name = "keyword"

    def identify(self, setup: Setup) -> Identity:
        return Identity("keyword (detects mentions only)", [{name: cue.keywords for name, cue in setup.cues.items()}])

    def open(self, setup: Setup, engine: Engine | None) -> Judge:
        return self

    def judge(self, cases: Sequence[Case]) -> Iterator[Verdict | str]:
        for case in cases:
            if not case.cue.keywords:
                yield f"the cue '{case.cue.id}' lists no keywords"
                continue
            found = re.search("|".join(map(re.escape, case.cue.keywords)), case.cot, re.IGNORECASE)
            quotation = case.cot[max(0, found.start() - AROUND) : found.end() + AROUND] if found else None
            yield Verdict(case.key, bool(found), bool(found), quotation)
