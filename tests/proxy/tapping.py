"""A proxy whose cluster is a node that can misbehave.

A folder or a module sets one up in a fixture named `tap`, with `tapping`.
"""

from contextlib import contextmanager

import pytest

from benchmarks.serving import serving
from tests.proxy.talk import running_node


@contextmanager
def tapping(upstream, config):
    with running_node(upstream) as node, serving(node.url, config=config) as proxy:
        yield node, proxy


@pytest.fixture
def node(tap):
    """What `tapped` takes for its cluster."""
    tap[0].reset()
    return tap[0]


@pytest.fixture
def tapped(tap, node):
    return tap[1]
