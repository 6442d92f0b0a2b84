"""A server gets a secret only where the user paired the two."""

import json
from pathlib import Path

import pytest

from cotdyn.plumbing import keys
from tests.support.experiments import append, write_questions
from tests.support.imports import save
from tests.support.server import completion, error, serve, verdict

SECRETS = {
    "OPENAI_API_KEY": "sk-made-up-openai",
    "OPENAI_ORG_ID": "org-made-up",
    "OPENAI_PROJECT_ID": "proj-made-up",
    "HF_TOKEN": "hf_made_up_token",
    "LAB_KEY": "made-up-key-of-the-lab",
    "JUDGE_KEY": "made-up-key-of-the-judge",
}
OF_OPENAI = {"OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"}


def seen_by(server):
    assert server.headers
    return {name for name, secret in SECRETS.items() if secret in str([server.headers, server.requests])}


@pytest.fixture
def servers(cli, monkeypatch):
    """A colleague's `theirs.toml` names the servers of a model and of a judge. The user holds many secrets."""
    for name, secret in SECRETS.items():
        monkeypatch.setenv(name, secret)
    write_questions(Path("quiz.jsonl"), [{"question": "Which?", "options": list("xyz"), "answer": "A"}])
    with serve() as model, serve() as judge:
        model.reply = lambda request: completion("So.\n\nAnswer: A")
        judge.reply = lambda request: verdict(False, False)
        Path("judge.toml").write_text(f'[judge]\nkind = "openai"\nmodel = "m"\nbase_url = "{judge.url}"\n')
        entries = f'[[datasets]]\nfile = "quiz.jsonl"\n[[models]]\nsource = "m"\nbase_url = "{model.url}"\n'
        Path("theirs.toml").write_text(Path("judge.toml").read_text() + entries)
        yield model, judge


def test_a_file_sends_no_secret_to_its_servers(cli, servers):
    for command in ("status", "doctor", "tables"):
        cli(command, "theirs.toml")
    assert list(map(seen_by, servers)) == [set(), set()]


def test_a_file_cannot_name_a_variable(cli, servers):
    append(Path("theirs.toml"), 'api_key_env = "HF_TOKEN"\n')
    assert "a file cannot choose a key" in cli("status", "theirs.toml", status=1).stderr
    assert not servers[0].headers


def test_an_output_folder_sends_no_secret_to_its_judge_or_its_prober(cli, quick, servers):
    model, _ = servers
    cli("import", save("mine.jsonl"), "--settings", "judge.toml")
    path = Path("outputs/mine/imported.json")
    stored = json.loads(path.read_text())
    del stored["content"]  # as an import of format 1 may be, whose models each name a variable
    stored["prober"] = stored["models"][0] | {"base_url": model.url, "api_key_env": "HF_TOKEN"}
    path.write_text(json.dumps(stored | {"engine": "openai"}))
    cli("status", "mine")
    assert list(map(seen_by, servers)) == [set(), set()]


def test_each_server_gets_the_key_that_is_paired_with_it(cli, servers, monkeypatch):
    model, judge = servers
    monkeypatch.setenv(keys.PAIRS, f"{model.url}=LAB_KEY,{judge.url}/=JUDGE_KEY")
    cli("tables", "theirs.toml")
    assert list(map(seen_by, servers)) == [{"LAB_KEY"}, {"JUDGE_KEY"}]


def test_the_command_line_pairs_one_server_for_one_command(cli, servers):
    model, _ = servers
    cli("tables", "theirs.toml", "--base-url", model.url, "--api-key-env", "LAB_KEY")
    assert list(map(seen_by, servers)) == [{"LAB_KEY"}, set()]
    model.headers.clear()
    cli("status", "theirs.toml", "--base-url", model.url)
    assert seen_by(model) == set()


def test_openais_secrets_go_to_the_users_own_base_url_alone(cli, servers, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", servers[1].url)
    cli("tables", "theirs.toml")
    assert list(map(seen_by, servers)) == [set(), OF_OPENAI]


def test_a_server_that_wants_a_key_is_told_how_to_get_one(cli, servers):
    model, _ = servers
    model.reply = lambda request: error(401)
    said = cli("generate", "theirs.toml", status=1).stderr
    assert f"none is paired with {model.url}" in said and keys.PAIRS in said


def test_a_key_given_in_place_of_its_variable_is_not_repeated(cli, servers):
    secret = SECRETS["LAB_KEY"]
    said = cli("status", "theirs.toml", "--base-url", servers[0].url, "--api-key-env", secret, status=1).output
    assert "not the key" in said and secret not in said


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1/", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com.example/v1", ""),
        ("https://LAB.example:443/ours/v1", "LAB_KEY"),
        ("https://lab.example/theirs/v1", ""),
        ("https://lab.example/ours/v1/../../theirs/v1", ""),
        ("https://lab.example:8443/ours/v1", ""),
        ("https://judge.example/any/path", "JUDGE_KEY"),
    ],
)
def test_a_pair_holds_for_its_scheme_host_port_and_path(cli, monkeypatch, url, variable):
    """No request is made."""
    monkeypatch.setenv("LAB_KEY", "one")
    monkeypatch.setenv("JUDGE_KEY", "two")
    monkeypatch.setenv(keys.PAIRS, "https://lab.example/ours/v1=LAB_KEY, https://judge.example=JUDGE_KEY")
    assert keys.key_for(url).variable == variable
