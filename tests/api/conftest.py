import shutil

import pytest

from qd_middleware import Middleware


@pytest.fixture(scope="package")
def warm_state(sample_state, tmp_path_factory):
    return shutil.copytree(sample_state, tmp_path_factory.mktemp("api") / "state")


@pytest.fixture(scope="package")
def shared(upstream, sample_index, warm_state):
    """One `Middleware` on the sample, for the tests that do not change it."""
    with Middleware(upstream, sample_index, state=warm_state) as middleware:
        yield middleware
