"""OpenSearch with its own security plugin, whose zip QD_TEST_SECURITY_PLUGIN names."""

import base64
import json
import shutil
from contextlib import contextmanager

import trustme

from qd_middleware.local.engine import local_engine
from tests.proxy.talk import eventually

VERSION = "2.19.1"
PASSWORD = "only-for-tests"
_HASH = "$2b$04$.twt9MECW6h6t6.paiVEz.jP4SvuoQAEruD7MirU55a0ZFutXJXhm"  # Bcrypt, at its cheapest.
_SETTINGS = {
    "plugins.security.allow_default_init_securityindex": True,
    "plugins.security.restapi.roles_enabled": ["all_access"],
    # A cached user keeps the roles that an earlier request's address gave it.
    "plugins.security.cache.ttl_minutes": 0,
    # The plugin insists on TLS between nodes, even where there is only one.
    "plugins.security.ssl.transport.pemcert_filepath": "node.pem",
    "plugins.security.ssl.transport.pemkey_filepath": "node.key",
    "plugins.security.ssl.transport.pemtrustedcas_filepath": "authority.pem",
}


def login(user):
    return "Authorization", f"Basic {base64.b64encode(f'{user}:{PASSWORD}'.encode()).decode()}"


@contextmanager
def secured_engine(plugin_zip, folder, users):
    """The URL of an engine with these users, who have no roles yet, and with "admin"."""
    plugin, config = folder / "plugins" / "opensearch-security", folder / "config"
    shutil.unpack_archive(plugin_zip, plugin)
    config.mkdir()
    _write_rules(shutil.move(plugin / "config", config / "opensearch-security"), users)
    _write_certificates(config)
    with local_engine(version=VERSION, heap="512m", settings=_SETTINGS, overlay=folder) as engine:
        # The plugin loads its rules after the port has opened.
        log = engine.logs / "console.log"
        eventually(lambda: b"Node 'qd-local' initialized" in log.read_bytes(), 120)
        yield engine.url


def _write_rules(folder, users):
    basic = {
        "http_enabled": True,
        "order": 0,
        "http_authenticator": {"type": "basic", "challenge": True},
        "authentication_backend": {"type": "internal"},
    }
    forwarded_for = {"enabled": True, "internalProxies": r"127\.0\.0\.1"}
    dynamic = {"http": {"xff": forwarded_for}, "authc": {"basic": basic}}
    files = {
        "config": {"config": {"dynamic": dynamic}},
        "internal_users": {user: {"hash": _HASH} for user in ("admin", *users)},
        "roles": {},
        "roles_mapping": {"all_access": {"users": ["admin"]}},
    }
    for name, content in files.items():
        meta = {"_meta": {"type": name.replace("_", ""), "config_version": 2}}
        (folder / f"{name}.yml").write_text(json.dumps(meta | content))


def _write_certificates(folder):
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    node = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "authority.pem")
    node.cert_chain_pems[0].write_to_path(folder / "node.pem")
    node.private_key_pem.write_to_path(folder / "node.key")
