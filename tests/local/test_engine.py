"""`qd engine` and `qd demo`, as processes. Each starts an engine of its own."""

import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
from opensearchpy import OpenSearch

from qd_middleware.local.engine import local_engine
from qd_middleware.replay.log import read_log
from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import tethered

CONFIG = Path(__file__).parents[2] / "es_plugin_config"


@contextmanager
def running(*args):
    """The command, and what it prints up to the line that says how to stop it."""
    command = [sys.executable, "-m", "qd_middleware", *map(str, args)]
    with tethered(command, stdout=subprocess.PIPE, text=True) as process, process.stdout:
        printed = ""
        while "Ctrl-C" not in printed:
            printed += (line := process.stdout.readline())
            assert line, printed
        yield process, printed


def ended(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while any(map(lives, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(lives, processes))


@pytest.fixture(scope="module")
def data():
    # Not under pytest's own folder, which the engine's user cannot enter when root runs the tests.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def engine(data):
    with running("engine", "--port", "0", "--data", data) as (process, printed):
        logs = Path(re.search(r"Logs are in (.*)", printed)[1])
        yield process, re.search(r"http\S+", printed)[0], logs


def test_the_engine_listens_on_loopback_only(engine):
    sockets = [s for p in psutil.Process(engine[0].pid).children() for s in p.net_connections()]
    addresses = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}


def test_the_shipped_slow_log_settings_give_a_log_that_replays(engine):
    _, url, logs = engine
    texts = ["solar panel", 'a "b" ], id[é', "solar panel"]
    with OpenSearch(url, timeout=60) as client:
        client.indices.create(index="docs", body={"settings": {"number_of_shards": 3}})
        client.index(index="docs", body={"text": "solar panel"}, refresh=True)
        settings = json.loads((CONFIG / "engine" / "slow-log.json").read_text())
        client.indices.put_settings(index="docs", body=settings)
        for text in texts:
            client.search(index="docs", body={"query": {"match": {"text": text}}})
    for suffix in ("log", "json"):
        entries = read_log(logs / f"qd-local_index_search_slowlog.{suffix}")
        assert [(each.index, each.text) for each in entries] == [("docs", text) for text in texts]


def test_killing_the_command_leaves_nothing_but_the_kept_indices(engine, data):
    process, url, logs = engine
    with OpenSearch(url, timeout=60) as client:
        client.index(index="kept", body={"text": "still here"})
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    assert children and ended(children)
    assert not logs.parent.exists()
    with local_engine(data=data) as again, OpenSearch(again.url, max_retries=0) as client:
        assert client.count(index="kept")["count"] == 1


def test_a_taken_port_is_named(qd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = qd("engine", "--port", taken.getsockname()[1])
    assert result.returncode == 1
    assert re.fullmatch(r"qd: Port \d+ is taken.*\n", result.stderr)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": "1.0"}, "Choose 3.5.0 or 2.19.1"),
        ({"heap": "lots"}, "should look like"),
        ({"heap": "1m"}, "did not start"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(QdError, match=message), local_engine(**options):
        pass


def test_a_folder_of_other_files_is_not_taken_for_data(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(QdError, match="holds other files"), local_engine(data=tmp_path):
        pass


def test_the_demo_shows_rescues_serves_and_stops(tmp_path):
    with ExitStack() as stack:
        with suppress(OSError):  # Either way, the usual port is taken.
            stack.enter_context(socket.create_server(("127.0.0.1", 9210)))
        process, printed = stack.enter_context(running("demo", "--state", tmp_path))
        assert "A hard query" in printed
        assert "query: earthquake" in printed
        assert "relaxation" in printed
        url, body = re.search(r"curl -i '(.*)' \\\n.* -d '(.*)'", printed).groups()
        with OpenSearch(url.partition("/demo")[0]) as client:
            assert len(client.search(index="demo", body=body)["hits"]["hits"]) == 3
        with urlopen(re.search(r"Console: (\S+)", printed)[1]) as console:
            assert console.headers.get_content_type() == "text/html"
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert ended(children)
