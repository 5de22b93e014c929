"""Child processes that never outlive the command that started them."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# The watchdog waits for its standard input to close, which happens however this process dies.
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
                child.wait(timeout=20)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            watchdog.kill()
            watchdog.communicate()


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C, SIGTERM or a closed terminal ends the block quietly, with its clean-up done."""
    # SIGINT is set too, because a shell starts background jobs with that signal ignored.
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under `nohup`, SIGHUP stays ignored.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def free_port(preferred: int = 0) -> int:
    """Return `preferred` if it is free on the loopback address, or else any free port."""
    try:
        with socket.create_server(("127.0.0.1", preferred)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()
