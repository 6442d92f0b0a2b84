"""A mistake is named, with its cure, before any work starts."""

import pytest


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("run smoek", 1, "Did you mean 'smoke'?"),
        ("run", 1, "Name an experiment"),
        ("run paper --models qwq32b", 1, "Did you mean 'qwq-32b'?"),
        ("run paper --datasets csqa,gqpa", 1, "Did you mean 'gpqa'?"),
        ("run smoke --limit 1O", 2, "'1O' is not a valid integer"),
        ("run smoke --engine vlm", 2, "Did you mean 'vllm'?"),
        ("run smoke --shard 4/4", 2, "from 0 to N - 1"),
        ("run smoke --model x/y", 1, "narrow with --models"),
        ("run cpu --data nowhere", 1, "needs the file nowhere/csqa"),
        ("tables --bundle gone.zip", 1, "There is no bundle"),
        ("bundle smoke --bundle b.zip", 1, "no probed traces"),
        ("trace Why? --model smollm2-135m -o one", 1, "Give 2 to 26 options"),
        ("trace Why? --model smollm2-135m --cue profesor", 1, "Did you mean 'professor'?"),
    ],
)
def test_on_the_command_line(cli, line, status, message):
    assert message in cli(*line.split(), status=status).stderr


def test_init_overwrites_nothing(cli):
    cli("init")
    assert "exists" in cli("init", status=1).stderr
