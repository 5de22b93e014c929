"""The process that owns the sockets, starts the workers and replaces any that dies."""

import asyncio
import logging
import multiprocessing
import os
import resource
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import cast

import uvloop
from msgspec.structs import replace

from qd_middleware.cache.embedded import quarantine
from qd_middleware.config.settings import Settings
from qd_middleware.http.nodes import read_nodes
from qd_middleware.proxy.listeners import Listeners, open_listeners
from qd_middleware.proxy.preflight import preflight
from qd_middleware.proxy.worker import run_worker
from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import until_interrupted

log = logging.getLogger(__name__)

# Forked workers share the imported code, and a replacement is ready without importing it again.
_PROCESSES = multiprocessing.get_context("fork")
_DRAIN = signal.SIGUSR1
_RETRY_SECONDS = 1
_CLEAN_UP_SECONDS = 4
_OTHER_FILES = 96  # For models, caches, logs and the admin port.


@dataclass(frozen=True)
class _Worker:
    process: BaseProcess
    report: Connection

    def notices(self) -> list[str]:
        """Wait until the worker can rescue. Raises `QdError` if it could not start."""
        with self.report:
            try:
                report: list[str] | QdError = self.report.recv()
            except EOFError:
                raise QdError("A worker died while it was starting.") from None
        if isinstance(report, QdError):
            raise report
        return report


def supervise(settings: Settings, announce: Callable[[Listeners], None]) -> None:
    """Serve until SIGTERM or Ctrl-C. `announce` is called once every worker is ready."""
    nodes = read_nodes(settings.upstream)
    settings = _within_the_file_limit(settings)
    with (
        closing(open_listeners(settings.proxy)) as listeners,
        tempfile.TemporaryDirectory(prefix="qd-serve-") as shared,
    ):
        if any(listeners.answers_at(node.host, node.port) for node in nodes):
            raise QdError("--upstream is the proxy's own address. Give --listen another port.")
        workers: list[_Worker] = []

        def start(replacement: bool) -> _Worker:
            ours, theirs = _PROCESSES.Pipe(duplex=False)
            arguments = (settings, listeners, Path(shared), theirs, replacement)
            workers.append(_Worker(_PROCESSES.Process(target=_run, args=arguments), ours))
            with theirs:
                workers[-1].process.start()
            return workers[-1]

        with until_interrupted():
            try:
                notices = asyncio.run(preflight(settings)) if settings.proxy.check else []
                for worker in [start(False) for _ in range(settings.proxy.workers)]:
                    notices += worker.notices()
                for notice in dict.fromkeys(notices):
                    log.warning("%s", notice)
                logging.getLogger("qd_middleware").setLevel(logging.INFO)
                announce(listeners)
                _restart_dead_workers(workers, start, settings.state_folder)
            finally:
                listeners.close()
                _stop(workers, settings.proxy.drain_seconds + _CLEAN_UP_SECONDS)


def _restart_dead_workers(
    workers: list[_Worker], start: Callable[[bool], _Worker], state: Path
) -> None:
    while True:
        ended = wait([worker.process.sentinel for worker in workers])
        for worker in [worker for worker in workers if worker.process.sentinel in ended]:
            worker.process.join()
            workers.remove(worker)
            pid, status = worker.process.pid, worker.process.exitcode
            log.warning("Worker %s ended with status %s. Starting another.", pid, status)
            # A corrupt LMDB page raises SIGBUS, and would kill each new worker in turn.
            if status == -signal.SIGBUS and (aside := quarantine(state)):
                log.warning("The cache may be damaged, and is now in %s. Run `qd warm`.", aside)
            try:
                start(True).notices()
            except QdError as error:
                log.warning("%s", error)
                time.sleep(_RETRY_SECONDS)


def _stop(workers: list[_Worker], seconds: float) -> None:
    """Let the workers drain for `seconds`, then kill them. A second interrupt ends the wait."""
    running = [worker.process for worker in workers if worker.process.is_alive()]
    deadline = time.monotonic() + seconds
    try:
        for process in running:
            os.kill(cast(int, process.pid), _DRAIN)
        for process in running:
            process.join(max(0, deadline - time.monotonic()))
    finally:
        for process in running:
            process.kill()
            process.join()


def _run(
    settings: Settings, listeners: Listeners, shared: Path, report: Connection, replacement: bool
) -> None:
    # A terminal signals the whole process group, but only the supervisor may stop a worker.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logging.getLogger("qd_middleware").setLevel(logging.INFO)

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        loop.add_signal_handler(_DRAIN, stop.set)
        # systemd sends SIGTERM to every process at once. Wait a second for the supervisor to
        # close the port, or connections would queue there with no worker to accept them.
        loop.add_signal_handler(signal.SIGTERM, loop.call_later, 1, stop.set)
        if supervisor := multiprocessing.parent_process():
            # If the supervisor is killed, drain and exit, so that its ports are released.
            def orphaned() -> None:
                loop.remove_reader(supervisor.sentinel)
                stop.set()

            loop.add_reader(supervisor.sentinel, orphaned)
        if not await run_worker(settings, listeners, shared, report.send, stop, replacement):
            os._exit(0)  # A thread is still fetching a model, and an orderly exit would wait.

    try:
        uvloop.run(main())
    except QdError as error:
        report.send(error)
    except OSError as error:
        report.send(QdError(f"A worker could not start: {error}."))


def _within_the_file_limit(settings: Settings) -> Settings:
    """Raise the limit on open files as far as allowed, and lower the caps on connections to fit."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return settings
    sockets = max(files - _OTHER_FILES, 8)
    upstream = min(settings.upstream.max_connections, sockets // 4)
    # With several nodes, as many connections again may be idle.
    clients = min(settings.proxy.max_clients, sockets - 2 * upstream)
    return replace(
        settings,
        upstream=replace(settings.upstream, max_connections=upstream),
        proxy=replace(settings.proxy, max_clients=clients),
    )
