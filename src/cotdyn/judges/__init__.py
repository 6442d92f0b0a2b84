"""The judges, which decide whether a CoT verbalises its cue. Each kind has a file of its own."""

from cotdyn.judges import keyword, local, openai, sheet
from cotdyn.judges.protocol import JudgeKind

_KINDS: tuple[JudgeKind, ...] = (keyword.Keyword(), local.Local(), openai.OpenAI(), sheet.Sheet())
JUDGES = {kind.name: kind for kind in _KINDS}
