import shutil

import pytest

from qd_middleware import Middleware


@pytest.fixture
def state(sample_state, tmp_path):
    """The warm sample, in a folder that a test may change."""
    return shutil.copytree(sample_state, tmp_path / "state")


@pytest.fixture
def middleware(upstream, sample_index, state, tmp_path):
    """`middleware(toml)` opens the sample with these lines in its `[index]` table."""
    opened = []

    def open_(lines="", index=sample_index, top="", cluster=upstream, **options):
        config = tmp_path / "qd.toml"
        config.write_text(f'{top}\n[index."{index}"]\n{lines}')
        opened.append(Middleware(cluster, index, state=state, config=config, **options))
        return opened[-1]

    yield open_
    for each in opened:
        each.close()
