"""How often a failed request is tried, and after which pauses. No request is sent."""

from types import SimpleNamespace

import httpx2
import openai
import pytest

from cotdyn.plumbing import server
from cotdyn.plumbing.server import Failure, Server
from cotdyn.plumbing.signals import Stopped

URL = "http://127.0.0.1/v1"


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses))
    monkeypatch.setattr(server, "time", clock)
    monkeypatch.setattr(server, "FIRST_PAUSE", 1.0)
    return pauses


def http_error(status, headers=None):
    response = httpx2.Response(status, headers=headers, request=httpx2.Request("POST", URL))
    return openai.APIStatusError("No.", response=response, body=None)


def always_fail(error, patient=True):
    def call():
        raise error

    Server(URL, 5, "The judge's").ask(call, patient)


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (400, {}, []),
        (501, {}, []),
        (500, {}, [1, 2, 4]),
        (429, {}, [1, 2, 4, 8, 16, 32] + [60] * 13),
        (503, {"retry-after": "25"}, [25, 50, 60]),
        (503, {"retry-after": "25", "retry-after-ms": "500"}, [0.5, 1, 1.5]),
        (503, {"retry-after": "soon"}, [1, 2, 4]),
    ],
)
def test_the_pauses_before_giving_up(pauses, status, headers, expected):
    with pytest.raises(Failure, match=f"HTTP {status}"):
        always_fail(http_error(status, headers))
    assert pauses == expected


def test_a_long_pause_is_announced_once(pauses, capsys):
    with pytest.raises(Failure):
        always_fail(http_error(503, {"retry-after": "10"}))
    assert capsys.readouterr().err == "Waiting 10 s to try again: the server answered HTTP 503.\n"


def test_neither_an_impatient_call_nor_a_signal_waits(pauses):
    with pytest.raises(Failure):
        always_fail(http_error(429), patient=False)
    with pytest.raises(Stopped):
        always_fail(Stopped(15))
    assert pauses == []
