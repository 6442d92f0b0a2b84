"""A model's tokenizer and chat template, checked when they open."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from jinja2 import TemplateError
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils import logging

from cotdyn.errors import CotdynError
from cotdyn.models.entry import Model
from cotdyn.text.prompts import with_roles
from cotdyn.text.templates import Template

ROUND_TRIP = "One step, then another.\n\nAnswer: B"
FIXED_DAY = datetime(2024, 7, 26)  # the day that Llama 3.1's template prints


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        # AutoTokenizer rebuilds the R1 distills' byte-level tokenizer as Llama's, which drops every space.
        loader = PreTrainedTokenizerFast if (folder / "tokenizer.json").exists() else AutoTokenizer
        try:
            self._loaded = loader.from_pretrained(folder)
        except (OSError, ValueError, KeyError) as error:
            raise CotdynError(
                f"Cannot read the tokenizer in {folder}: {error}. Save or download it again."
            ) from None
        self.backend = self._loaded.backend_tokenizer
        self.backend.no_padding()
        self.backend.no_truncation()
        if (back := self.decode(self.encode(ROUND_TRIP))).strip() != ROUND_TRIP:
            cause = f"The tokenizer in {folder} does not give text back: {ROUND_TRIP!r} became {back!r}."
            raise CotdynError(f"{cause} Restore the model's original tokenizer.json.")

        self.stop_ids = {self._loaded.eos_token_id} - {None}
        for path in (folder / "generation_config.json", folder / "config.json"):
            stops = json.loads(path.read_bytes()).get("eos_token_id") if path.exists() else None
            self.stop_ids |= set(stops) if isinstance(stops, list) else {stops} - {None}
        pad = self._loaded.pad_token_id
        self.pad_id: int = min(self.stop_ids, default=0) if self._loaded.pad_token is None else pad
        # DeepSeek's role markers are not flagged as special, but its template uses them.
        template = str(self._loaded.chat_template)
        added = [
            token
            for token in self.backend.get_added_tokens_decoder().values()
            if len(token.content.strip()) > 1
        ]
        self.control_tokens = sorted(
            token.content for token in added if token.special or token.content in template
        )

    def encode(self, text: str) -> list[int]:
        """Adds nothing: the chat template has already written any BOS."""
        return self.backend.encode(text, add_special_tokens=False).ids

    def encode_with_ends(self, text: str) -> tuple[list[int], list[int]]:
        """Tokens, and the offset in `text` at which each ends."""
        encoding = self.backend.encode(text, add_special_tokens=False)
        return encoding.ids, [end for _, end in encoding.offsets]

    def decode(self, tokens: Sequence[int], continuing: bool = False) -> str:
        # SentencePiece drops a text's first space, so a continuation is decoded behind a full stop.
        lead = self.encode(".") if continuing else []
        text = self.backend.decode([*lead, *tokens], skip_special_tokens=False)
        return text[len(self.backend.decode(lead)) :]

    def label_ids(self, labels: Sequence[str], before: str = "Answer: ") -> list[int]:
        """Each label's token where it follows `before`. That token may hold the end of `before`, such as a space."""
        rows = [self.encode(before + label) for label in labels]
        gap = " " if before.endswith(" ") else ""
        head = self.encode(before.removesuffix(gap)) if gap else rows[0][:-1]
        whole = self.decode(self.encode(before)).startswith(self.decode(head))
        for label, tokens in zip(labels, rows, strict=True):
            if tokens[:-1] != head or not whole:
                raise CotdynError(
                    f"The label '{gap}{label}' is not one token after {before!r}, or merges with it unlike the others, "
                    "so it has no next-token probability. Use labels such as letters, or another probe_suffix."
                )
        return [tokens[-1] for tokens in rows]

    def chat(
        self, message: str, model: Model, earlier: Sequence[str] = (), **arguments: object
    ) -> str:
        if not self._loaded.chat_template:
            raise CotdynError(
                f"{model.source} has no chat template. Choose a chat or instruct model."
            )
        turns = [{"role": "system", "content": model.system}] if model.system is not None else []
        # Some templates print today's date, which would make tomorrow's prompt another.
        fixed = {"strftime_now": FIXED_DAY.strftime}
        try:
            return self._loaded.apply_chat_template(
                [*turns, *with_roles([*earlier, message])],
                tokenize=False,
                add_generation_prompt=True,
                **fixed | model.template_args | arguments,
            )
        except TemplateError as error:
            raise CotdynError(
                f"{model.id}'s chat template failed: {error}. Check system and template_args."
            ) from None

    def prompt(self, message: str, model: Model, earlier: Sequence[str] = ()) -> str:
        """The chat text, with the thinking opened where the response is to start inside it."""
        text = self.chat(message, model, earlier)
        if (
            model.thinking
            and (model.opening or model.think_budget)
            and not model.format.is_open_after(text)
        ):
            return text + model.format.start
        return text

    def template(self, model: Model) -> Template:
        return Template(
            source=str(self._loaded.chat_template),
            prompt=self.chat("?", model),
            without_system=self.chat("?", model.model_copy(update={"system": None})),
            switched_on=self.chat("?", model, enable_thinking=True),
            switched_off=self.chat("?", model, enable_thinking=False),
            after=lambda response: self.chat("?", model, ["?", response]),
        )
