"""A real llama-server."""

import pytest

from tests.support.llama import llama_server
from tests.support.served import check_server

pytestmark = pytest.mark.llama


def test_a_server_as_the_engine(cli, smollm):
    with llama_server("smollm2-135m") as url:
        check_server(cli, url, smollm)
