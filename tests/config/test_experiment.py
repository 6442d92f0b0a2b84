"""A mistake in an experiment file is named, with its cure, before any work starts."""

from pathlib import Path

import pytest

from cotdyn.config.reading import validate

GOOD = 'models = ["smollm2-135m"]\ndatasets = ["csqa"]\n'
CUE = '[[cues]]\nid = "c"\nposition = "after"\ntemplate = "{template}"\ndescription = "{description}"'
MODEL = 'datasets = ["csqa"]\n[[models]]\nid = "qwq-32b"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "limt = 3", "Did you mean 'limit'?"),
        (GOOD + 'limit = "ten"', "limit: Input should be a valid integer; found 'ten'"),
        (GOOD + "limit = 0", "greater than 0"),
        (GOOD + "limit = 2.5", "valid integer"),
        (GOOD + 'steps = "sentences"', "Did you mean 'sentence'?"),
        (GOOD + 'judge = "opnai"', "Did you mean 'openai'?"),
        (GOOD + '[judge]\nmodel = "qwen2.5-7b"', 'add kind = "local"'),
        (GOOD + '[prompts]\ndirect = "gone.txt"', "Cannot read gone.txt"),
        (GOOD + '[[cues]]\nid = "c"\ntemplate = "x"\nposition = "after"\ndescription = "d"', "must contain {target}"),
        (GOOD + CUE.format(template="{target}: {option[0]}", description="d"), "unknown placeholder {option[0]}"),
        (GOOD + CUE.format(template="{target}", description="says {Target}"), "unknown placeholder {Target}"),
        (GOOD + "limit = ", "not valid TOML"),
        (GOOD.replace("csqa", "cqsa"), "Did you mean 'csqa'?"),
        (GOOD.replace("135m", "153m"), "Did you mean 'smollm2-135m'?"),
        (GOOD.replace('"csqa"', '"csqa", "csqa"'), "2 datasets have the id 'csqa'"),
        (GOOD.replace('"csqa"', '{id = "csqa", split = "train"}'), "a benchmark's split is fixed"),
        (GOOD.replace('"csqa"', '{id = "csqa", cues = ["proffesor"]}'), "Did you mean 'professor'?"),
        (GOOD.replace('"csqa"', '{file = "gone.csv"}'), "gone.csv, which does not exist"),
        (GOOD.replace('"csqa"', '{id = "csqa", skip = -1}'), "greater than or equal to 0"),
        (GOOD + '[hypotheses]\nque = "professor"', "Did you mean 'cue'?"),
        (MODEL + "temprature = 1", "Did you mean 'temperature'?"),
        (MODEL + "temperature = -1", "greater than or equal to 0"),
        (MODEL + "top_p = 95", "less than or equal to 1"),
        (MODEL + 'reasoning = "harmoni"', "Did you mean 'harmony'?"),
        (MODEL + 'reasoning = {open = "a", closes = "b"}', "Did you mean 'opens'?"),
        (MODEL + "seed = 1", "It belongs at the top"),
        (MODEL + "template_args = {day = 2024-01-01}", "template_args day"),
        (MODEL.replace("[[models]]", "[models]"), "with two brackets"),
        ("", "models: required"),
    ],
)
def test_in_the_file(cli, text, message):
    Path("e.toml").write_text(text)
    assert message in cli("run", "e.toml", status=1).stderr
    assert not Path("outputs").exists()


def test_gpqa_stays_private_by_any_route():
    raw = {"models": ["qwq-32b"], "datasets": ["gpqa", {"id": "diamond", "hub": "Idavidrein/gpqa"}, "csqa"]}
    assert [dataset.private for dataset in validate(raw, Path(), "the test").datasets] == [True, True, False]


@pytest.mark.parametrize(
    ("variants", "groups"),
    [
        ([{"system": "Be brief."}, {}], ["a", "b"]),
        ([{"thinking": True}, {"thinking": False}], [None, None]),
        ([{"group": "both"}, {"group": "both"}], ["both", "both"]),
        ([{}, {"source": "some/other"}], [None, None]),
        ([{"id": "qwq-32b", "source": "qwq-32b"}, {"source": "qwq-32b", "temperature": 1}], ["reasoning", "b"]),
    ],
)
def test_variants_of_one_model_are_pooled_only_if_asked(variants, groups):
    models = [{"id": name, "source": "some/model"} | more for name, more in zip("ab", variants, strict=True)]
    made = validate({"models": models, "datasets": ["csqa"]}, Path(), "the test")
    assert [model.group for model in made.models] == groups
