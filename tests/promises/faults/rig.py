"""A proxy whose cluster is a node that misbehaves on request, and searches to send through it."""

import json
import uuid
from contextlib import contextmanager

from tests.promises.caller import Caller
from tests.promises.products import VAGUE, all_words, any_word
from tests.proxy.talk import Exchange

DEADLINE = 0.5
"""In seconds, for an index whose name ends in "-hasty". Any other has a minute."""
CONFIG = f"""
    [index."*qd-test-*"]
    deadline_ms = 60000
    [index."*qd-test-*-hasty"]
    deadline_ms = {DEADLINE * 1000}
"""
ALWAYS = ("X-QD-Mode", "always")


def search(query, **rest):
    """No side request needs `version`, so it marks the caller's own search and its rewrites."""
    return {"query": query, "version": True, **rest}


TYPO = search(all_words("gardn hose"))
"""Finds nothing as typed, and eight products when corrected."""
HARD = search(any_word(VAGUE))


def is_side(seen):
    return b'"version"' not in seen.body


def is_rewritten(seen):
    """The proxy writes JSON without the spaces that the tests' own requests have."""
    return not is_side(seen) and json.dumps(seen.json).encode() != seen.body


def is_any(seen):
    return True


@contextmanager
def faulty(node, fault, chosen=is_any, times=None):
    """Within the block, `fault` answers the chosen requests, or the first few of them."""
    struck = []

    def behave(exchange):
        if chosen(exchange.read()) and (times is None or len(struck) < times):
            struck.append(exchange.seen)
            return fault(exchange)
        return exchange.forward()

    node.behave = behave
    try:
        yield struck
    finally:
        node.behave = Exchange.forward


def newcomer(url, index, *headers):
    """A caller with credentials of its own, for which nothing has been remembered."""
    return Caller(url, index, [("Authorization", f"Bearer {uuid.uuid4().hex}"), *headers])
