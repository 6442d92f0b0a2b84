"""What a run can know of its judge without reading the judge's name."""

import pytest

from cotdyn.judges import JUDGES
from cotdyn.judges.protocol import Identity, JudgeSettings, Setup
from cotdyn.plumbing import digest


@pytest.mark.parametrize(
    ("model", "base_url", "as_published"),
    [
        ("gpt-4.1", None, True),
        ("gpt-4.1-2025-04-14", None, True),
        ("gpt-4.1", "http://127.0.0.1/v1", False),
        ("gpt-4.1-mini", None, False),
    ],
)
def test_only_the_papers_model_at_openai_is_as_published(monkeypatch, model, base_url, as_published):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    settings = JudgeSettings(kind="openai", model=model, base_url=base_url)
    identity = Setup(JUDGES["openai"], settings, cues={}, engine=None, model=None).identity
    assert (identity.short_name, identity.as_published) == (model, as_published)


def test_a_name_and_what_it_covers_are_enough():
    identity = Identity("labels in mine.csv", ["abc"])
    assert (identity.short_name, identity.as_published) == ("labels in mine.csv", False)
    assert digest(identity.key()) == digest(("labels in mine.csv", ["abc"]))  # as in existing folders' names


def test_only_the_keyword_judge_cannot_tell_reliance():
    assert [name for name, kind in JUDGES.items() if not kind.tells_reliance] == ["keyword"]
