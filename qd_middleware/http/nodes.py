"""The addresses and TLS settings of a cluster's nodes."""

import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.salvage import allow_salvage
from qd_middleware.http.tls import load_certificate
from qd_middleware.util.errors import QdError

_CLOUD_ID = re.compile(r"[^/:]*:[A-Za-z0-9+/]{24,}={0,2}")


@dataclass(frozen=True)
class Node:
    host: str
    port: int
    authority: str
    """The host and port, as the `Host` header gives them."""
    prefix: str
    """The path to put before every request target."""
    tls: ssl.SSLContext | None

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.authority}{self.prefix}"


def read_nodes(settings: UpstreamSettings) -> list[Node]:
    return [_read_node(url, settings) for url in settings.urls]


def _read_node(url: str, settings: UpstreamSettings) -> Node:
    if _CLOUD_ID.fullmatch(url.strip()):
        url = _cloud_url(url.strip())
    if "@" in url:
        raise QdError(
            "The upstream URL holds credentials. Remove them: `qd serve` relays each caller's own,"
            " and other commands read QD_USERNAME and QD_PASSWORD, QD_API_KEY or QD_TOKEN."
        )
    unusable = QdError(f'"{url}" is not an upstream URL. Write it like http://127.0.0.1:9200.')
    try:
        parts = urlsplit(url.strip())
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError as error:
        raise unusable from error
    if parts.scheme not in ("http", "https") or not (host and port) or parts.query:
        raise unusable
    if settings.cert_file and parts.scheme == "http":
        raise QdError(f"{url}: a client certificate needs https. Change the URL.")
    tls = _tls_context(settings) if parts.scheme == "https" or settings.ca_file else None
    prefix = parts.path.rstrip("/")
    return Node(host, port, parts.netloc, prefix, tls if parts.scheme == "https" else None)


def _cloud_url(cloud_id: str) -> str:
    from elastic_transport.client_utils import parse_cloud_id  # It is slow to import.

    try:
        address = parse_cloud_id(cloud_id).es_address
    except ValueError:
        address = None
    if address is None:
        raise QdError(f'"{cloud_id}" is not a whole Cloud ID. Copy it again, or give the URL.')
    host, port = address
    return f"https://{host}" if port == 443 else f"https://{host}:{port}"


def _tls_context(settings: UpstreamSettings) -> ssl.SSLContext:
    ca_file = settings.ca_file and Path(settings.ca_file).expanduser()
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError as error:
        raise QdError(f"{ca_file}: holds no certificate. Give a CA file in PEM form.") from error
    except OSError as error:
        raise QdError(f"{ca_file}: cannot read the CA file: {error.strerror}.") from error
    # Python 3.13's strict profile refuses the authority that Elasticsearch generates for itself.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.cert_file or settings.key_file:
        load_certificate(context, settings.cert_file, settings.key_file)
    if not settings.verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    allow_salvage(context)
    return context
