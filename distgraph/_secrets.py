"""Showing a URL without its secrets: a password or token before the host, and a query."""

import re
from urllib.parse import quote, unquote

_HIDDEN = "***"
# A password may hold any character, even a slash. A colon and digits alone are a port.
_USER = re.compile(r"(?i)://([^/:@]*:(?!\d*/)(?:(?!://).)*|(?<=http://)[^/]+|(?<=https://)[^/]+)@")
# Elsewhere than in HTTP, a question mark alone may be a glob or part of a name.
_QUERY = re.compile(r"(?i)https?://[^?]*\?(.+)|\?([\w.-]+=.*)")
_SHORTEST_SECRET = 4


def shown_url(name: str) -> str:
    """Return a path as it is, and a URL or a chain of URLs with its secrets hidden."""
    if "://" not in name:
        return name
    for pattern in (_QUERY, _USER):
        name = pattern.sub(_hidden, name)
    return name


def without_secrets(text: str) -> str:
    """Return a text in which every URL is as `shown_url` gives it."""
    return re.sub(r"\w+://\S*[^\s:,;'\")]", lambda found: shown_url(found[0]), text)


def secrets_in(url: str) -> set[str]:
    """Return the pieces of a URL that another library's message must not repeat, however quoted."""
    found = (one for pattern in (_QUERY, _USER) for one in pattern.finditer(url))
    whole = [one[one.lastindex or 0] for one in found]
    pieces = {piece for one in whole for piece in (one, *re.split("[/?#@&=:]", one))}
    spellings = {form for one in pieces for form in (one, unquote(one), quote(one, safe=""))}
    return {one for one in spellings if len(one) >= _SHORTEST_SECRET}


def _hidden(found: re.Match[str]) -> str:
    low, high = (at - found.start() for at in found.span(found.lastindex or 0))
    return found[0][:low] + _HIDDEN + found[0][high:]
