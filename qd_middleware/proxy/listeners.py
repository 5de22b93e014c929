"""The listening sockets. The supervisor opens them once, and all workers share them."""

import errno
import os
import socket
import ssl
from dataclasses import dataclass

from qd_middleware.config.proxy import ProxySettings
from qd_middleware.http.tls import load_certificate
from qd_middleware.util.errors import QdError

BACKLOG = 2048
_DEFAULT_ADMIN = "127.0.0.1:9290"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Listeners:
    proxy: socket.socket
    admin: socket.socket
    tls: ssl.SSLContext | None

    @property
    def proxy_url(self) -> str:
        return _url("https" if self.tls else "http", self.proxy)

    @property
    def admin_url(self) -> str:
        return _url("http", self.admin)

    def answers_at(self, host: str, port: int) -> bool:
        bound_host, bound_port = self.proxy.getsockname()[:2]
        local = host in _LOOPBACK and bound_host in (*_LOOPBACK, "0.0.0.0", "::")
        return port == bound_port and (host == bound_host or local)

    def close(self) -> None:
        self.proxy.close()
        self.admin.close()


def open_listeners(settings: ProxySettings) -> Listeners:
    tls = _tls_context(settings)
    proxy = _bind(settings.listen, "--listen")
    # TCP keep-alive finds a client that vanishes while it waits for a long request.
    proxy.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    try:
        admin = _bind(settings.admin or _DEFAULT_ADMIN, "--admin")
    except QdError:
        if settings.admin:
            raise
        admin = _bind("127.0.0.1:0", "--admin")
    return Listeners(proxy, admin, tls)


def _bind(address: str, option: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535 or "/" in host:
        raise QdError(f'{option}: "{address}" is not HOST:PORT. Write it like 127.0.0.1:9210.')
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        where = (host.strip("[]") or "127.0.0.1", int(port))
        listener = socket.create_server(where, family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause = "the port is already in use"
        else:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise QdError(f"Cannot listen on {address}: {cause}. Choose another {option}.") from error
    listener.setblocking(False)
    return listener


def _url(scheme: str, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def _tls_context(settings: ProxySettings) -> ssl.SSLContext | None:
    if not (settings.cert_file or settings.key_file):
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    load_certificate(context, settings.cert_file, settings.key_file)
    return context
