"""The transformers engine on several GPUs, and its trial of its own attention. No GPU is needed."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

import cotdyn
from cotdyn.engines.transformers import attention, trial
from cotdyn.engines.transformers.engine import TransformersEngine
from cotdyn.models import Model, catalogue
from cotdyn.models.tokenizer import Tokenizer
from tests.support.cards import Cards, split
from tests.support.models import random_model


def test_a_model_on_two_cards_gives_what_it_gives_on_one(toy):
    def readings(engine):
        probes = cotdyn.trajectory(engine, "Which is it?\n", "First one.\n\nThen two.", ["A", "B"])
        return [*probes, engine.read_on_padding([5, 6, 7], 9, [1, 2], sees_all=True)]

    expected = readings(cotdyn.open_model(toy))
    model = split(AutoModelForCausalLM.from_pretrained(toy))
    with Cards():
        engine = TransformersEngine(model, Tokenizer(toy))
        found = readings(engine)
    assert engine.packs
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("name", "gib", "splits"), [("r1-qwen-7b", 80, False), ("qwq-32b", 40, True)])
def test_a_model_that_fits_one_card_takes_one(monkeypatch, toy, name, gib, splits):
    loaded = SimpleNamespace(moved=False)
    loaded.cuda = lambda: setattr(loaded, "moved", True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: (gib << 30, gib << 30))
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda _, **how: vars(loaded).update(how) or loaded)
    monkeypatch.setattr(TransformersEngine, "__init__", lambda *_, **__: None)
    TransformersEngine.load(Model(id=name, **catalogue()[name] | {"source": str(toy)}))
    assert (hasattr(loaded, "device_map"), loaded.moved) == (splits, not splits)


@pytest.mark.parametrize("fault", ["", "a tail sees the whole trunk", "a tail sees none of the trunk"])
def test_a_wrong_mask_fails_the_trial_in_16_bits(monkeypatch, tmp_path, fault):
    """The weights are so small that every fault stays within the tolerance for rounding."""
    plan = attention.MaskedAttention._plan_calls

    def faulty(masked, query, group_size):
        for call in plan(masked, query, group_size):
            if call.is_tails and fault:
                call.mask[:, : call.slots.stop - call.slots.start] = 0 if "whole" in fault else -torch.inf
            yield call

    monkeypatch.setattr(attention.MaskedAttention, "_plan_calls", faulty)
    folder = random_model(tmp_path / "calm", initializer_range=0.05)
    assert cotdyn.open_model(folder, dtype="bfloat16").packs == (not fault)
    monkeypatch.setattr(trial, "_sees_only_its_prefix", lambda *_: True)
    assert cotdyn.open_model(folder, dtype="bfloat16").packs
