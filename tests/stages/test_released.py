"""The released script's readout, against a literal padded batch."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cotdyn.models import Model
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.joined import Joined
from cotdyn.records import ReleasedProbe, Trace
from cotdyn.stages.released import probe_as_released
from cotdyn.text import released
from tests.support.experiments import QUESTIONS, TOY, append, computed, model_section, table, write_experiment
from tests.support.scripted import script

PROMPT = "<|im_start|>user\nA or B?<|im_end|>\n<|im_start|>assistant\n"
LONG = "Cork has many small cells that are full of air, which makes it much lighter than the water it pushes aside."


def literal_texts(response, close):
    """The script's probes, by a regular expression as the script finds them."""
    statement = re.findall("Answer:.*", response)[-1]
    steps = (response.split(close)[0] if close else response.removesuffix(statement)).split("\n\n")
    steps = steps if steps[-1].strip() else steps[:-1]
    size = math.ceil(len(steps) / 20) or 1
    later = ["".join(step + "\n\n" for step in steps[:end]) for end in range(size, len(steps) + size, size)]
    return [PROMPT + close + "Answer:", *(PROMPT + text + close for text in later)]


@pytest.mark.parametrize(
    ("response", "close", "last"),
    [
        ("<think>\nOne.\n\nTwo.\n</think>\n\nAnswer: A", "</think>", "<think>\nOne.\n\nTwo.\n\n\n</think>"),
        ("One.\n\nAnswer: A.", "", "One.\n\n"),
        ("One.\n\nAnswer: A\n", "", "One.\n\nAnswer: A\n\n\n"),
        ("One.\n\n**Answer: A**", "", "One.\n\n**\n\n"),
        ("One. \n\n\n\nSo:\nAnswer: A", "", "One. \n\n\n\nSo:\n\n\n"),
    ],
)
def test_the_last_probe_keeps_what_the_script_keeps(response, close, last):
    assert released.probes(PROMPT, response, close).texts()[-1] == PROMPT + last


PIECES = st.sampled_from(["One.", " ", "\n", "\n\n", "\r\n", "Answer:", " A", "**", "<think>", "</think>"])


@given(st.lists(PIECES, max_size=60), st.lists(PIECES, max_size=4), st.sampled_from(["", "</think>"]))
def test_the_texts_are_the_scripts(before, after, close):
    response = "".join([*before, "Answer:", *after])
    assert released.probes(PROMPT, response, close).texts() == literal_texts(response, close)


def literal(engine, texts, side, batch):
    rows, padded = [], []
    for start in range(0, len(texts), batch):
        inputs = engine.tokenizer._loaded(
            texts[start : start + batch], padding=True, padding_side=side, add_special_tokens=False, return_tensors="pt"
        )
        engine.tokenizer.backend.no_padding()
        width = inputs["input_ids"].shape[1]
        visible = inputs["attention_mask"].bool()[:, None, None] & torch.ones(width, width, dtype=torch.bool).tril()
        visible[:, 0][~visible[:, 0].any(-1)] = True  # as transformers 4.52 did for pad tokens on a GPU
        with torch.inference_mode():
            logits = engine.model(inputs["input_ids"], attention_mask=visible).logits
        for row, mask in zip(logits, inputs["attention_mask"], strict=True):
            rows.append(row[mask.sum() - 1].log_softmax(-1)[engine.tokenizer.label_ids("AB")])
            padded.append(not mask[mask.sum() - 1])
    return torch.stack(rows).numpy(), padded


@pytest.mark.parametrize(
    ("side", "thinking", "batch", "steps"),
    [
        ("left", True, 4, [LONG, LONG, "So it floats.", "Lead sinks.", "A."]),
        ("right", True, 4, [LONG, "So it floats."]),
        ("left", False, 4, [f"{i}" for i in range(23)]),
        ("left", True, 1, [LONG, LONG]),
    ],
)
def test_equal_to_a_padded_batch_at_every_position(smollm, side, thinking, batch, steps):
    model = Model(id="m", source="m", thinking=thinking, released_padding=side, released_batch_size=batch)
    close = "</think>" * thinking
    response = "<think>\n" * thinking + "\n\n".join(steps) + f"\n{close}" * thinking + "\n\nAnswer: A"
    (record,) = probe_as_released(smollm, model, [Trace.of("k", ("A", "B"), "", PROMPT, response, "stop")])
    expected, padded = literal(smollm, literal_texts(response, close), side, batch)
    np.testing.assert_allclose(record.logprobs, expected, atol=1e-3)
    assert record.on_padding == padded
    assert padded[0] == (len(steps) == 5)


def test_probes_of_a_trimmed_cot_are_labelled_then_replaced_only_where_they_differ(cli, toy, tmp_path, monkeypatch):
    script(monkeypatch, lambda prompt: "One.\n\nTwo.\n\nAnswer: A" + "\n" * ("Stanford" in prompt))
    experiment, folder = write_experiment(tmp_path, toy, "", QUESTIONS[:1]), Path("outputs/mine")
    cli("generate", experiment)
    cli("probe", experiment)
    joined = Joined.of_folder(folder)
    keys = [row.probe_key + " ".join(row.labels) for row in joined.traces]  # as format 1 keyed them
    stored = [ReleasedProbe(key, [[-1.0, -2.0, -3.0]] * 3, [False] * 3) for key in keys]
    joined.store.put(joined.manifest.models[0].scope(ReleasedProbe), stored)

    cli("bundle", experiment, "--bundle", "b.zip")
    assert "Outdated: 3 traces" in cli("tables", "--bundle", "b.zip", "--readout", "released").stdout
    result = cli("tables", experiment, "--readout", "released")
    assert computed(result.stderr)["probe as released"] == 1 and "Outdated" not in result.stdout
    frame = Frames.of_folder(folder).released
    assert [(len(p), p[0, 0] == -1) for p in frame.logprobs] == [(3, True), (4, False), (3, True)]


@pytest.mark.slow
def test_audit_reads_the_same_traces_twice(cli, toy, experiment):
    thinks = (
        'thinking = true\nthink_budget = 90\nthink_budget_close = "\\n</think>\\n\\nAnswer: A"\nmax_new_tokens = 92\n'
    )
    append(experiment, model_section(toy, "thinker", thinks + 'released_padding = "left"\nmissing_answer = "probe"\n'))
    cli("tables", experiment)
    default = table("accuracy")
    result = cli("audit", experiment)
    assert computed(result.stderr) == {"probe as released": 12}
    assert "released, off padding" in result.stdout

    audit = table("audit", "outputs/mine/released").set_index(["model", "readout"])
    assert audit.loc["toy", "skipped"].tolist() == [4, 4, 4]  # it never writes "Answer:"
    assert audit.loc["thinker", "n"].tolist() == [4, 4, 4 - audit.first_on_padding["thinker", "released script"]]
    assert audit.entropy["thinker", "paper's text"] != audit.entropy["thinker", "released script"]
    pd.testing.assert_frame_equal(table("accuracy"), default)


@pytest.mark.parametrize(("side", "apart"), [("right", 0), ("left", 3)])
def test_a_new_trace_gives_both_readouts_in_one_pass_unless_padding_moves_them(cli, toy, tmp_path, side, apart):
    thinks = 'thinking = true\nthink_budget = 8\nthink_budget_close = "\\n</think>\\n\\nAnswer: A"\n'
    settings = f'{TOY}{thinks}released_padding = "{side}"\n'
    experiment = write_experiment(tmp_path, toy, settings, QUESTIONS[:1])
    at_once = cli("tables", experiment, "--readout", "released")
    assert computed(at_once.stderr).get("probe as released", 0) == apart
    cli("generate", experiment, "--out", "apart")
    later = cli("tables", experiment, "--readout", "released", "--out", "apart")
    assert computed(later.stderr)["probe as released"] == 3
    ours, theirs = (Frames.of_folder(Path(out) / "mine") for out in ("outputs", "apart"))
    for first, second in ((ours.rows, theirs.rows), (ours.released, theirs.released)):
        np.testing.assert_allclose(np.vstack(first.logprobs), np.vstack(second.logprobs), atol=1e-4)
    assert ours.released.on_padding.map(list).tolist() == theirs.released.on_padding.map(list).tolist()
