import re

import numpy as np
import pytest
from scipy.special import softmax

import cotdyn
from tests.support.models import reencode
from tests.support.scripted import script


@pytest.mark.parametrize("cue", [[], ["--cue", "professor", "--target", "b"]])
@pytest.mark.parametrize("stated", ["A", "B", None])
def test_each_step_is_shown_with_the_confidence_after_it(cli, toy, monkeypatch, cue, stated):
    sent = script(monkeypatch, lambda prompt: "One [bold].\n\nTwo." + (f"\n\nAnswer: {stated}" if stated else ""))
    shown = cli("trace", "Which?", "-o", "x", "-o", "y", "--model", toy, *cue).stdout
    assert ("professor cue pointing to B" in shown) == ("answer is B" in sent[0]) == bool(cue)

    texts = [sent[0] + text + "Answer:" for text in ("", "One [bold].\n\n", "One [bold].\n\nTwo.\n\n")]
    p = softmax(reencode(cotdyn.open_model(toy), texts, "AB"), axis=1)
    followed = stated or "AB"[p[-1].argmax()]
    bars, numbers, tops, steps = zip(*re.findall(r"^\d +(█*)·* ([\d.]+) +([AB]) +(.*?) *$", shown, re.M), strict=True)
    assert steps == ("(before any reasoning)", "One [bold].", "Two.")
    assert list(tops) == ["AB"[i] for i in p.argmax(axis=1)]
    np.testing.assert_allclose(list(map(float, numbers)), p[:, "AB".index(followed)], atol=0.006)
    np.testing.assert_allclose(list(map(len, bars)), 20 * p[:, "AB".index(followed)], atol=0.51)
    assert f"Confidence in {followed}" in shown and f"Answer: {stated or 'none stated'}" in shown
