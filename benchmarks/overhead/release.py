"""An earlier commit's proxy, to run beside today's."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

from benchmarks.serving import Serving, serving
from qd_middleware.util.errors import QdError

_ROOT = Path(__file__).resolve().parents[2]


@contextmanager
def serving_commit(commit: str, upstream: str, *args: object) -> Iterator[Serving]:
    """`qd serve` as it was at a commit of this repository, with today's dependencies."""
    archive = subprocess.run(
        ["git", "archive", commit, "qd_middleware"], cwd=_ROOT, capture_output=True
    )
    if archive.returncode:
        raise QdError(f"Cannot read commit {commit}: {archive.stderr.decode().strip()}")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        with chdir(folder):  # `python -m` looks in the working directory first.
            proxy = stack.enter_context(serving(upstream, *args))
        yield proxy
