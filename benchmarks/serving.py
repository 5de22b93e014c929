"""`qd serve` as a process on free ports, for benchmarks and tests."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import tethered

_START_SECONDS = 120


@dataclass(frozen=True)
class Serving:
    url: str
    admin: str
    process: "subprocess.Popen[bytes]"
    """The supervisor. The workers are its children."""
    log: Path
    """All that it has printed."""


def index_tables(names: Iterable[str], window: int) -> str:
    """TOML that names these indices."""
    return "".join(f'[index."{name}"]\nwindow = {window}\n' for name in names)


@contextmanager
def serving(
    upstream: str, *args: object, state: Path | str | None = None, config: Path | str | None = None
) -> Iterator[Serving]:
    """Run `qd serve ARGS`. `config` is a file's `Path`, or TOML text. `state` starts empty."""
    with tempfile.TemporaryDirectory(prefix="qd-serving-") as name:
        folder = Path(name)
        command = [sys.executable, "-m", "qd_middleware", "serve", "--upstream", upstream]
        command += ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
        command += ["--state", str(state or folder / "state")]
        if isinstance(config, str):
            (folder / "qd.toml").write_text(config, encoding="utf-8")
            config = folder / "qd.toml"
        if config:
            command += ["--config", str(config)]
        log = folder / "log"
        with (
            log.open("ab") as output,
            tethered([*command, *map(str, args)], stdout=output, stderr=output) as process,
        ):
            deadline = time.monotonic() + _START_SECONDS
            while not (urls := re.search(r"Proxy: +(\S+)\nAdmin: +(\S+)\n", log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise QdError(f"qd serve did not start: {log.read_text().strip()}")
                time.sleep(0.02)
            yield Serving(urls[1], urls[2], process, log)
