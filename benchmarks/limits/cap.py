"""The memory cap of the shipped sidecar, which every proxy in this benchmark is held to."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.overhead.rig import Line
from benchmarks.serving import Serving, serving

_MEGABYTES = 768


@dataclass
class Cap:
    """It reads the kernel's record of each process's peak, so it needs Linux and no privilege."""

    peak: float = 0

    @contextmanager
    def serving(self, upstream: str, *args: object, config: str | None = None) -> Iterator[Serving]:
        with serving(upstream, *args, config=config) as proxy:
            supervisor = psutil.Process(proxy.process.pid)
            processes = [supervisor, *supervisor.children(recursive=True)]
            yield proxy
            # A worker that died has no record left, which ends the benchmark.
            self.peak = max(self.peak, sum(map(_peak_megabytes, processes)))

    def line(self) -> Line:
        figures = f"{self.peak:.0f} MB", "", "", f"at most {_MEGABYTES} MB"
        return Line("Peak memory, all of a proxy's processes", *figures, self.peak <= _MEGABYTES)


def _peak_megabytes(process: psutil.Process) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return int(kilobytes) / 1024
