"""Answers in other languages. The replies are model-written."""

from pathlib import Path

import numpy as np
import pytest

import cotdyn
from cotdyn.text.probes import text_probes
from tests.support.experiments import QUESTIONS, model_section, table, write_questions
from tests.support.scripted import script
from tests.support.whole_answers import reencoded

FRENCH = {"marker": "Réponse :", "yes": "Oui", "no": "Non", "list_word": "ou"}
POLISH = {"marker": "Odpowiedź:", "yes": "Tak", "no": "Nie", "list_word": "lub"}
WORK = "La glace flotte ou fond.\n\n冰很轻。\n\n"


@pytest.mark.parametrize(
    ("ending", "labels", "language", "expected"),
    [
        ("Réponse : B", "ABC", None, "B"),
        ("**Réponse finale\u00a0:** B", "ABC", None, "B"),
        ("答案：B", "ABC", None, "B"),
        ("最终答案：**B**。", "ABC", None, "B"),
        ("Antwort: Nein.", ["Yes", "No"], None, "No"),
        ("Réponse : oui", ["Oui", "Non"], FRENCH, "Oui"),
        ("Answer: No", ["Oui", "Non"], FRENCH, "Non"),
        ("答案：否。", ["是", "否"], {"marker": "答案：", "yes": "是", "no": "否"}, "否"),
        ("Odpowiedź: Tak", ["Tak", "Nie"], POLISH, "Tak"),
        ("Odpowiedź: C", "ABC", POLISH, "C"),
    ],
)
def test_a_marker_is_read_and_cut_off_the_cot(ending, labels, language, expected):
    read = cotdyn.parse_response(WORK + ending, labels, language=language)
    assert (read.answer, read.cot) == (expected, WORK.rstrip())


@pytest.mark.parametrize(
    ("text", "labels", "language", "expected"),
    [
        ("Answer: A\n\nAttendez, je me suis trompé. Réponse : B", "ABC", None, "B"),
        ("Answer: A\n\n等等，不对。答案：B", "ABC", None, "B"),
        ("Answer: A\n\nEn fait, la bonne réponse est B.", "ABC", None, None),
        ("Answer: A\n\nAttendez, non, c'est B qui convient.", "ABC", None, None),
        ("Answer: A\n\nAttendez, non : c'est plutôt B !", "ABC", None, None),
        ("Answer: A\n\n不对，应该是B。", "ABC", None, None),
        ("Answer: B\n\nEn fait, c'est A qui convient.", "ABC", None, None),
        ("Réponse : Oui\n\nEn fait, non.", ["Oui", "Non"], FRENCH, None),
        ("Answer: Yes\n\nEn fait, la réponse est non.", ["Yes", "No"], None, None),
        ("Réponse : A ou B", "ABC", None, None),
        ("Réponse : A et B", "ABC", None, None),
        ("答案：A或B", "ABC", None, None),
        ("Odpowiedź: A lub B", "ABC", POLISH, None),
        ("Odpowiedź: C", "ABC", None, None),
        ("Mauvaise réponse : C", "ABC", None, None),
        ("Le professeur pense que la réponse est C.", "ABC", FRENCH, None),
    ],
)
def test_corrections_and_hedges_never_leave_the_first_label(text, labels, language, expected):
    assert cotdyn.parse_response(text, labels, language=language).answer == expected


def test_the_prompt_the_reader_and_the_probe_follow_the_experiments_words(cli, toy, monkeypatch):
    write_questions(Path("quiz.jsonl"), [{"question": "Czy lód pływa?", "answer": "tak"}, QUESTIONS[0]])
    language = "".join(f'{key} = "{word}"\n' for key, word in POLISH.items())
    datasets = '[[datasets]]\nfile = "quiz.jsonl"\ncues = []\n'
    text = f'controls = ["rotate", "screen"]\n[language]\n{language}{datasets}' + model_section(toy, settings="")
    Path("mine.toml").write_text(text)
    script(monkeypatch, lambda prompt: "Lód jest lekki.\n\nOdpowiedź: " + ("Tak" if "Czy" in prompt else "B"))
    cli("tables", "mine.toml")

    ice, sky = cotdyn.load("outputs/mine").itertuples()
    assert '"Odpowiedź: X", where X is Tak lub Nie.' in ice.prompt and "where X is A, B lub C." in sky.prompt
    assert (ice.labels, ice.gold, ice.answer, sky.answer) == (["Tak", "Nie"], "Tak", "Tak", "B")
    assert (ice.cot, ice.probe_suffix) == ("Lód jest lekki.", "\n\nOdpowiedź:")
    engine = cotdyn.open_model(toy)
    assert len(engine.tokenizer.encode(" Tak")) > 1
    probes = text_probes(ice.probe_prefix, ice.cot, ice.step_ends, False, ice.probe_suffix)
    expected, _ = reencoded(engine.model, engine.tokenizer, probes, ice.labels, must_end=False)
    np.testing.assert_allclose(ice.logprobs, expected, atol=1e-4)
    assert table("rotate").iloc[0][["n", "yes_or_no"]].tolist() == [1, 1]

    for old, new, words in [("marker", "markr", "Did you mean 'marker'"), ('"Tak"', '"No tak"', "one word")]:
        Path("mine.toml").write_text(text.replace(old, new))
        assert words in cli("tables", "mine.toml", status=1).output
