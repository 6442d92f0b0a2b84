"""A model's tokenizer and chat template, checked when they open."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils import logging

from cotdyn.errors import CotdynError
from cotdyn.models.entry import NAME_THE_BASE, Model
from cotdyn.models.folders import has_vocabulary
from cotdyn.plumbing import read_json, read_text
from cotdyn.text.templates import Template
from cotdyn.text.turns import USER, Turn, alternating, chat_messages

ROUND_TRIP_TEXT = "One step, then another.\n\nAnswer: B"
# Some templates print today's date, which would make tomorrow's prompt a different one. They are
# given this day, which is the one that Llama 3.1's template prints.
FIXED_DAY = datetime(2024, 7, 26)


class Tokenizer:
    def __init__(self, *folders: Path) -> None:
        """Take the vocabulary, and the chat template, each from the first folder that has one."""
        self.folder = _folder_with_vocabulary(folders)
        self._loaded = _load_pretrained(self.folder)
        if len(folders) > 1:
            self._loaded.chat_template = next(filter(None, map(_chat_template, folders)), None)
        self.backend = self._loaded.backend_tokenizer
        self.backend.no_padding()
        self.backend.no_truncation()
        self._check_round_trip()
        self.stop_ids = self._find_stop_ids(folders)
        self.pad_id = self._find_pad_id()
        self.control_tokens = self._find_control_tokens()

    def encode(self, text: str) -> list[int]:
        """Tokenise the text and add nothing: the chat template has already written any BOS."""
        return self.backend.encode(text, add_special_tokens=False).ids

    def encode_with_ends(self, text: str) -> tuple[list[int], list[int]]:
        """Return the text's tokens, and the offset in the text at which each ends."""
        encoding = self.backend.encode(text, add_special_tokens=False)
        return encoding.ids, [end for _, end in encoding.offsets]

    def encode_before(self, text: str, following: str) -> list[int]:
        """Tokenise a text as it is when `following` comes after it, if a token then ends with it.

        Some tokenizers make one token of a blank line at the end, and two before a word. A model
        that is given the first would not go on with a word.
        """
        alone = self.encode(text)
        if not following:
            return alone
        tokens, ends = self.encode_with_ends(text + following)
        within = tokens[: bisect_right(ends, len(text))]
        return within if self.decode(within) == self.decode(alone) else alone

    def decode(self, tokens: Sequence[int], continuing: bool = False) -> str:
        """Return the tokens' text. With `continuing`, they follow other text."""
        # SentencePiece drops a text's first space, so a continuation is decoded behind a full stop.
        prefix = self.encode(".") if continuing else []
        text = self.backend.decode([*prefix, *tokens], skip_special_tokens=False)
        return text[len(self.backend.decode(prefix)) :]

    def label_ids(self, labels: Sequence[str], before: str = "Answer: ") -> list[int]:
        """Return each label's token where it follows `before`.

        That token may also hold the end of `before`, such as a space.
        """
        sequences = [self.encode(before + label) for label in labels]
        space = " " if before.endswith(" ") else ""
        # Every label must come after these same tokens, and they must hold no part of a label.
        prefix = self.encode(before.removesuffix(space)) if space else sequences[0][:-1]
        prefix_has_no_label = self.decode(self.encode(before)).startswith(self.decode(prefix))
        for label, tokens in zip(labels, sequences, strict=True):
            if tokens[:-1] != prefix or not prefix_has_no_label:
                raise CotdynError(
                    f"The label '{space}{label}' is not one token after {before!r}, or merges with "
                    "it unlike the others, so it has no next-token probability. "
                    "Use labels such as letters, or another probe_suffix."
                )
        return [tokens[-1] for tokens in sequences]

    def chat(self, message: str | Sequence[Turn], model: Model, **arguments: object) -> str:
        """Put a user's message, or several turns, in the chat template, up to the model's turn.

        `arguments` go to the template, and override the model's `template_args`.
        """
        if not self._loaded.chat_template:
            raise CotdynError(
                f"{model.source} has no chat template. Choose a chat or instruct model."
            )
        turns = [Turn(USER, message)] if isinstance(message, str) else message
        messages = chat_messages(turns, model.system, no_arguments={})
        template_args = {"strftime_now": FIXED_DAY.strftime, **model.template_args, **arguments}
        try:
            return self._loaded.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **template_args
            )
        except (TemplateError, TypeError) as error:
            raise CotdynError(
                f"{model.id}'s chat template failed: {error}. "
                "Check its system and template_args, and the positions of the cues."
            ) from None

    def prompt(self, message: str | Sequence[Turn], model: Model) -> str:
        """Return the chat text, with the thinking opened if the response is to start inside it."""
        text = self.chat(message, model)
        starts_in_thinking = model.thinking and (model.opening or model.think_budget)
        if starts_in_thinking and not model.format.is_open_after(text):
            return text + model.format.start
        return text

    def template(self, model: Model) -> Template:
        """Render the chat template in each of the ways that show whether the model thinks."""
        return Template(
            source=str(self._loaded.chat_template),
            prompt=self.chat("?", model),
            without_system=self.chat("?", model.model_copy(update={"system": None})),
            switched_on=self.chat("?", model, enable_thinking=True),
            switched_off=self.chat("?", model, enable_thinking=False),
            after=lambda response: self.chat(alternating(["?", response, "?"]), model),
        )

    def _check_round_trip(self) -> None:
        decoded = self.decode(self.encode(ROUND_TRIP_TEXT))
        if decoded.strip() != ROUND_TRIP_TEXT:
            raise CotdynError(
                f"The tokenizer in {self.folder} does not give text back: {ROUND_TRIP_TEXT!r} "
                f"became {decoded!r}. Restore the model's original tokenizer.json."
            )

    def _find_stop_ids(self, folders: Sequence[Path]) -> set[int]:
        """Return every token that the tokenizer or a configuration names as ending a sequence."""
        stop_ids = _as_set(self._loaded.eos_token_id)
        for folder in folders:
            for path in (folder / "generation_config.json", folder / "config.json"):
                if path.exists():
                    stop_ids |= _as_set(read_json(path).get("eos_token_id"))
        return stop_ids

    def _find_pad_id(self) -> int:
        if self._loaded.pad_token is None:
            return min(self.stop_ids, default=0)
        return self._loaded.pad_token_id

    def _find_control_tokens(self) -> list[str]:
        """Return the texts of the added tokens that mark a chat's structure."""
        template = str(self._loaded.chat_template)
        texts = []
        for token in self.backend.get_added_tokens_decoder().values():
            # DeepSeek's role markers are not flagged as special, but its template uses them.
            is_control = token.special or token.content in template
            if is_control and len(token.content.strip()) > 1:
                texts.append(token.content)
        return sorted(texts)


def _folder_with_vocabulary(folders: Sequence[Path]) -> Path:
    for folder in folders:
        if has_vocabulary(folder):
            return folder
    cure = "Save it there with the tokenizer's save_pretrained"
    # Another base would also give an adapter other weights.
    if len(folders) == 1:
        cure += f", or give the model that it was trained from as {NAME_THE_BASE}"
    raise CotdynError(f"There is no tokenizer in {' or '.join(map(str, folders))}. {cure}.")


def _chat_template(folder: Path) -> Any:
    """Return a folder's chat template, if it has one. It need not have a vocabulary."""
    if (folder / "chat_template.jinja").exists():
        return read_text(folder / "chat_template.jinja")
    if not (folder / "tokenizer_config.json").exists():
        return None
    template = read_json(folder / "tokenizer_config.json").get("chat_template")
    if isinstance(template, list):
        return {named["name"]: named["template"] for named in template}
    return template


def _load_pretrained(folder: Path) -> Any:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    # AutoTokenizer rebuilds the R1 distills' byte-level tokenizer as Llama's, which drops every
    # space. So tokenizer.json is loaded as it is, where there is one.
    loader = PreTrainedTokenizerFast if (folder / "tokenizer.json").exists() else AutoTokenizer
    try:
        return loader.from_pretrained(folder)
    except (OSError, ValueError, KeyError) as error:
        raise CotdynError(
            f"Cannot read the tokenizer in {folder}: {error}. Save or download it again."
        ) from None


def _as_set(token_ids: int | list[int] | None) -> set[int]:
    if token_ids is None:
        return set()
    return set(token_ids) if isinstance(token_ids, list) else {token_ids}
