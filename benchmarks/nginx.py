"""nginx as a process on a free port, for benchmarks and tests."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import free_port, tethered

_NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; client_max_body_size 0; keepalive_requests 10000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    upstream engine { server UPSTREAM; keepalive 64; keepalive_requests 10000000; }
    server { listen 127.0.0.1:PORT; location / { LOCATION } }
}
"""
PASS = 'proxy_pass http://engine; proxy_http_version 1.1; proxy_set_header Connection "";'


def tool(name: str) -> str:
    if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return path
    raise QdError(f"{name} is missing. On Debian: apt-get install nginx-light wrk")


@contextmanager
def nginx(upstream: str, location: str) -> Iterator[str]:
    port = free_port()
    config = _NGINX.replace("UPSTREAM", urlsplit(upstream).netloc).replace("PORT", str(port))
    with running_nginx(config.replace("LOCATION", location), port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def running_nginx(config: str, port: int) -> Iterator[tuple["subprocess.Popen[bytes]", Path]]:
    """The process and its configuration file, once it listens on `port`."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "nginx.conf")).write_text(config)
        with tethered([tool("nginx"), "-p", folder, "-c", file, "-e", "error.log"]) as process:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            yield process, file
