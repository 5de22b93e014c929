"""Three replicas behind nginx, through a rolling restart and a new `qd warm`."""

import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import psutil
import pytest

from benchmarks.nginx import running_nginx, tool
from benchmarks.serving import serving
from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import free_port
from tests.promises.shop import MAPPINGS, catalogue
from tests.proxy.talk import call, eventually, match

CONFIG = """
daemon off; pid nginx.pid; events {}
http {
    access_log off; proxy_buffering off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    upstream qd { %s }
    server {
        listen 127.0.0.1:%d;
        location / { proxy_pass http://qd; add_header X-Replica $upstream_addr; }
    }
}
"""
TEXTS = ["quiet fan for sleeping", "cheep heatter", "something to cool a party", "portible desk"]


def walk(url, index, text, name):
    """Each walk has a header of its own, so no decision of an earlier one helps it."""
    headers = [("X-QD-Mode", "always"), ("X-Walk", name)]
    pages = [
        call(url, "POST", f"/{index}/_search?from={start}", match(text), headers)
        for start in range(0, 60, 10)
    ]
    assert [page.status for page in pages] == [200] * len(pages)
    ids = [id for page in pages for id in page.ids]
    assert len(ids) == len(set(ids)) == pages[0].total
    assert pages[0].headers["X-QD-Route"] != "pass"
    return {page.headers["X-Replica"] for page in pages}


def test_no_request_fails_and_pages_agree(upstream, make_index, start_server, qd, tmp_path):
    try:
        tool("nginx")
    except QdError:
        pytest.skip("needs nginx")
    index, port, state = make_index(dict(catalogue()), MAPPINGS), free_port(), tmp_path / "state"
    cache = f'cache = {{url = "{start_server("valkey-server").url}", timeout_ms = 20000}}'
    (config := tmp_path / "qd.toml").write_text(f"{cache}\nindex.{index}.deadline_ms = 60000")
    walks, done = [], threading.Event()

    def keep_walking():
        for n, text in enumerate(itertools.cycle(TEXTS)):
            walks.append(walk(f"http://127.0.0.1:{port}", index, text, n))
            if done.wait(0.1):
                return

    def await_walks():
        count = len(walks) + 2
        eventually(lambda: len(walks) >= count or walker.done(), 120)

    def start_replica():
        own = stack.enter_context(ExitStack())
        return own, own.enter_context(serving(upstream, state=state, config=config))

    def balancing():
        servers = (f"server {urlsplit(proxy.url).netloc};" for _, proxy in replicas)
        return CONFIG % (" ".join(servers), port)

    with ExitStack() as stack:
        replicas = [start_replica() for _ in range(3)]
        nginx, file = stack.enter_context(running_nginx(balancing(), port))
        walker = stack.enter_context(ThreadPoolExecutor(1)).submit(keep_walking)
        try:
            await_walks()
            options = ("--upstream", upstream, "--state", state, "--config", config)
            qd("warm", "--index", index, *options, check=True)
            for n in range(3):
                (old, _), replicas[n] = replicas[n], start_replica()
                [worker] = psutil.Process(nginx.pid).children()
                file.write_text(balancing())
                nginx.send_signal(signal.SIGHUP)
                eventually(lambda worker=worker: not worker.is_running())
                old.close()
                await_walks()
        finally:
            done.set()
        walker.result()
    assert len(set().union(*walks)) == 6
    assert max(map(len, walks)) >= 3
