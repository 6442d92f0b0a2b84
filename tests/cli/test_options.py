"""Flags, Python keywords and Make's variables follow from one model, and agree."""

import subprocess

import pytest

from cotdyn import CotdynError
from cotdyn.cli.commands import COMMANDS
from cotdyn.config.options import Options
from cotdyn.config.values import Shard
from tests.support.docs import ROOT


@pytest.fixture
def parsed(cli, monkeypatch):
    """Returns the Options that a command line gives its command, which does not run."""

    def parse(*words):
        calls = []
        monkeypatch.setattr("cotdyn.cli.pkgutil.resolve_name", lambda name: lambda *given: calls.append(given[-1]))
        cli(*words)
        return calls[0]

    return parse


def test_the_three_routes_give_the_same_options(parsed):
    expected = Options(limit=2, models=("a", "b"), audit=False, bare=True)
    assert parsed("run", "--limit", 2, "--models", "a,b", "--no-audit", "--bare") == expected
    assert parsed("--make=LIMIT=2", "--make=MODELS=a,b", "--make=AUDIT=0", "--make=BARE=1", "run") == expected
    assert Options.from_keywords("run", {"limit": 2, "models": ["a", "b"], "audit": False, "bare": True}) == expected
    assert Options.from_keywords("run", {"models": ["a,b"]}).models == ("a", "b")


def test_with_nothing_given_every_command_has_the_defaults(parsed):
    assert parsed("run") == parsed("status") == parsed("agreement") == parsed("init") == Options()


def test_repeated_and_structured_values(parsed):
    expected = Options(column=("question=Prompt", "answer=a=b"), shard=Shard(1, 4))
    assert parsed("run", "--column", "question=Prompt", "--column", "answer=a=b", "--shard", "1/4") == expected
    assert Options.from_keywords("run", {"column": {"question": "Prompt", "answer": "a=b"}, "shard": "1/4"}) == expected


def test_make_knows_every_declared_variable():
    listed = subprocess.run(["containers/options.sh"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert listed.split() == [each.make for each in Options.declarations().values() if each.make]


def test_every_option_names_real_commands():
    for name, declaration in Options.declarations().items():
        assert {*declaration.required_by, *declaration.help_in} <= set(declaration.commands) <= set(COMMANDS), name


def test_a_command_refuses_a_flag_that_it_does_not_use_but_passes_over_such_a_variable(cli, parsed):
    assert "status does not use --bare" in cli("status", "smoke", "--bare", status=2).stderr
    assert "see --column" in cli("run", "smoke", "--columns", "a=b", status=2).stderr
    assert parsed("--make=BARE=1", "--make=FIGURES=x", "--make=LIMIT=3", "status") == Options(limit=3)
    with pytest.raises(CotdynError, match="There is no option 'full'"):
        Options.from_keywords("run", {"full": True})


@pytest.mark.parametrize(("command", "variable"), [("purge", "DATASETS=a"), ("purge", "SEED=0"), ("clean", "MODELS=a")])
def test_a_command_that_deletes_passes_over_no_variable_that_narrows(cli, command, variable):
    assert "Nothing was deleted" in cli(f"--make={variable}", command, "smoke", status=1).stderr


def test_a_make_flag_is_0_or_1(cli):
    assert "Give FAST=1 or FAST=0" in cli("--make=FAST=yes", "status", "smoke", status=1).stderr


@pytest.mark.parametrize(
    ("command", "first"),
    [("screen", "--padding"), ("verify", "--full"), ("sheet", "--sheet"), ("trace", "-o,"), ("purge", "--yes")],
)
def test_help_starts_with_the_commands_own_options(cli, command, first):
    assert cli(command, "--help").stdout.partition("Options:")[2].split()[0] == first
