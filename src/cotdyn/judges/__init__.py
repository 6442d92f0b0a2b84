"""Judges: one small protocol. A judge's file describes it."""

from cotdyn.judges import keyword, local, openai, sheet

JUDGES = {kind.name: kind for kind in (keyword.KIND, local.KIND, openai.KIND, sheet.KIND)}
