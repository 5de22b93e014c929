"""A real OpenSearch on loopback, for the demo, the tests and trying things out."""

import json
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Literal

from qd_middleware.util import conda
from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import free_port, tethered
from qd_middleware.util.progress import working

DEFAULT_VERSION = "3.5.0"
# 2.19 runs under the security manager, which Java 24 removed.
_JAVA_FOR = {"3.5.0": "openjdk 25.*", "2.19.1": "openjdk 21.*"}
_STARTUP_SECONDS = 300


@dataclass(frozen=True)
class Engine:
    url: str
    logs: Path
    process: "subprocess.Popen[bytes]"

    def wait(self) -> None:
        """Block for as long as the engine runs. Its ending by itself is an error."""
        self.process.wait()
        raise QdError(f"OpenSearch stopped: {_last_words(self.logs, self.process)}")


@contextmanager
def local_engine(
    port: int = 0,
    version: str = DEFAULT_VERSION,
    *,
    data: Path | None = None,
    heap: str = "1g",
    settings: Mapping[str, object] | None = None,
    overlay: Path | None = None,
) -> Iterator[Engine]:
    """Install OpenSearch if need be, and run it for the length of the block.

    Port 0 is any free one. Indices are deleted at the end, unless `data` names a folder for them.
    The files in `overlay`, such as `plugins/` and `config/`, join a copy of the installation.
    """
    _check(port, version, heap)
    prefix = install_opensearch(version)
    home, java = prefix / "libexec" / "opensearch", prefix / "lib" / "jvm"
    if not (home / "plugins").exists():  # The package leaves out empty folders.
        (home / "plugins").mkdir(exist_ok=True)
        (home / "plugins").chmod(0o755)
    settings = {"http.port": port, **(settings or {})}
    with running_engine(
        "OpenSearch", version, home, java, data=data, heap=heap, settings=settings, overlay=overlay
    ) as engine:
        yield engine


def install_opensearch(version: str) -> Path:
    """The folder that holds that version and its Java."""
    return conda.install(f"opensearch-{version}", f"opensearch =={version}", _JAVA_FOR[version])


@contextmanager
def running_engine(
    product: Literal["OpenSearch", "Elasticsearch"],
    version: str,
    home: Path,
    java: Path,
    *,
    data: Path | None = None,
    heap: str = "1g",
    settings: Mapping[str, object],
    overlay: Path | None = None,
) -> Iterator[Engine]:
    """Run the installation in `home`, and leave it unchanged."""
    program, prefix = product.lower(), "ES" if product == "Elasticsearch" else "OPENSEARCH"
    with _scratch_folder() as run:
        if overlay:
            home = shutil.copytree(home, run / "home")
            shutil.copytree(overlay, home, dirs_exist_ok=True)
        data = data.absolute() if data else run / "data"
        _configure(home, run, f"{program}.yml", {"path.data": str(data), **settings})
        account = _hand_over(home, run, data)
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C.UTF-8",
            f"{prefix}_JAVA_HOME": str(java),
            f"{prefix}_JAVA_OPTS": f"-Xms{heap} -Xmx{heap}",
            f"{prefix}_PATH_CONF": str(run / "config"),
            f"{prefix}_TMPDIR": str(run / "tmp"),
        }
        with (
            (run / "logs" / "console.log").open("wb") as log,
            tethered(
                [home / "bin" / program],
                scratch=run,
                cwd=run,
                env=environment,
                stdout=log,
                stderr=log,
                **account,
            ) as process,
        ):
            with working(f"Starting {product} {version}"):
                url = _await_start(run / "logs", process)
            yield Engine(url, run / "logs", process)


def _check(port: int, version: str, heap: str) -> None:
    if version not in _JAVA_FOR:
        raise QdError(f"No OpenSearch {version} to install. Choose {' or '.join(_JAVA_FOR)}.")
    if not re.fullmatch(r"[1-9]\d*[mg]", heap, re.IGNORECASE):
        raise QdError(f'The heap size "{heap}" should look like 512m or 2g.')
    if port and free_port(port) != port:
        raise QdError(f"Port {port} is taken or not allowed. Choose another with --port.")


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    # Root's own temporary folder may be closed to the user that the engine runs as.
    parent = None if _can_enter(Path(tempfile.gettempdir())) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="qd-engine-", dir=parent) as folder:
        yield Path(folder)


def _configure(home: Path, run: Path, file: str, settings: Mapping[str, object]) -> None:
    for name in ("logs", "tmp"):
        (run / name).mkdir()
    config = shutil.copytree(home / "config", run / "config")
    # The stock options write logs and heap dumps into the installation, which engines share.
    stock = (config / "jvm.options").read_text().splitlines()
    kept = [line for line in stock if "logs/" not in line and "HeapDump" not in line]
    (config / "jvm.options").write_text("\n".join(kept))
    defaults = {
        "cluster.name": "qd-local",
        "node.name": "qd-local",
        "network.host": "127.0.0.1",
        "http.port": 0,
        "transport.port": 0,
        "discovery.type": "single-node",
        "node.portsfile": True,
        "path.logs": str(run / "logs"),
        # A laptop's disk is often over the 90% at which indices stop being allocated.
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }
    # JSON is YAML.
    (config / file).write_text(json.dumps(defaults | dict(settings)))


def _account() -> dict[str, Any]:
    """Options for `subprocess`. OpenSearch refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _can_enter(folder: Path) -> bool:
    return subprocess.run(["test", "-x", folder], **_account()).returncode == 0


def _hand_over(home: Path, run: Path, data: Path) -> dict[str, Any]:
    """Give the engine's folders to the user that it runs as, and return that user."""
    data.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in data.iterdir()}
    if names and "nodes" not in names:
        raise QdError(f"{data} holds other files. Give --data a new or empty folder.")
    if account := _account():
        for path in (run, *run.rglob("*"), data):
            os.chown(path, account["user"], account["group"])
    for folder, way_out in ((home, "Set QD_PACKAGES to"), (data, "Give --data")):
        if not _can_enter(folder):
            raise QdError(
                f"The engine's user cannot enter {folder} (for root, it runs as nobody). "
                f"{way_out} a folder that it can, such as one under /var/tmp."
            )
    return account


def _await_start(logs: Path, process: "subprocess.Popen[bytes]") -> str:
    deadline = time.monotonic() + _STARTUP_SECONDS
    while process.poll() is None:
        # The port opens before the cluster's state is recovered, and searches fail until then.
        recovered = b"indices into cluster_state" in (logs / "console.log").read_bytes()
        if recovered and (logs / "http.ports").exists():
            address = (logs / "http.ports").read_text().split()[0]
            _await_shards(address)
            return f"http://{address}"
        if time.monotonic() > deadline:
            raise QdError(f"OpenSearch did not start in {_STARTUP_SECONDS} seconds.")
        time.sleep(0.1)
    raise QdError(f"OpenSearch did not start: {_last_words(logs, process)}")


def _await_shards(address: str) -> None:
    """Kept indices take a moment to open. One that never does is no reason to refuse the rest."""
    with closing(HTTPConnection(address)) as connection:
        connection.request("GET", "/_cluster/health?wait_for_status=yellow&timeout=60s")
        connection.getresponse().read()


def _last_words(logs: Path, process: "subprocess.Popen[bytes]") -> str:
    """The line of the engine's output that best says why it ended."""
    if process.returncode < 0:
        return f"it was killed by signal {-process.returncode}."
    lines = (logs / "console.log").read_text(errors="replace").splitlines()
    causes = [line for line in lines if re.match(r"\S*(Exception|Error)\b|Caused by", line)]
    return (causes or lines or [f"exit status {process.returncode}"])[-1][:400]
