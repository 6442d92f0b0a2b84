"""A server's address."""

import re


def checked_url(url: str) -> str:
    """Its error never repeats the address, which may hold a password."""
    if not re.fullmatch(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", url):
        raise ValueError("give an address such as http://localhost:8000/v1, with no key, password or query in it")
    return url
