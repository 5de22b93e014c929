"""Child processes that never outlive the command that started them."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# The pipe to the watchdog closes however its parent dies, SIGKILL included.
_WATCHDOG = 'read _; kill -s KILL -- "-$1"; [ -z "$2" ] || { sleep 1; rm -rf -- "$2"; }'


@contextmanager
def tethered(
    command: Sequence[str | Path], scratch: Path | None = None, **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a command for the length of the block, then stop it and all that it started.

    If this process is killed instead, a watchdog stops the command and removes `scratch`.
    """
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "qd-watchdog", str(child.pid), str(scratch or "")],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield child
    finally:
        try:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(20)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            watchdog.kill()
            watchdog.communicate()


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C, SIGTERM or a closed terminal ends the block quietly, with its clean-up done."""
    # SIGINT is among them because a shell starts background jobs with it ignored.
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Leave `nohup` its meaning.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def free_port(preferred: int = 0) -> int:
    """`preferred` if it can be bound on loopback, or else a port that can."""
    try:
        with socket.create_server(("127.0.0.1", preferred)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()
