"""Engines: one small protocol over token ids, with transformers and vLLM behind it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing.hub import NO_ENGINE
from cotdyn.plumbing.machine import version

if TYPE_CHECKING:
    from cotdyn.engines.protocol import Engine
    from cotdyn.models.tokenizer import Tokenizer

ENGINES = ("transformers", "vllm")
WITHOUT_INVARIANCE = "Add --fast (Make: FAST=1), with which runs do not repeat exactly, or --engine transformers."


def _require(package: str) -> None:
    if version(package) is None:
        raise CotdynError(f"{package} is not installed. {NO_ENGINE}")


def open_tokenizer(folder: Path) -> Tokenizer:
    _require("transformers")
    from cotdyn.models.tokenizer import Tokenizer

    return Tokenizer(folder)


def open_engine(folder: Path, name: str, dtype: str, context: int | None = None, fast: bool = False) -> Engine:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    _require(name)
    tokenizer = open_tokenizer(folder)
    if name == "vllm":
        from cotdyn.engines.vllm.engine import VllmEngine

        return VllmEngine(folder, tokenizer, dtype, context, fast)
    from cotdyn.engines.transformers.engine import TransformersEngine

    return TransformersEngine.load(folder, tokenizer, dtype, context)
