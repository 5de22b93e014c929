"""`qd serve` starts, or says in one line why it cannot."""

import base64
import ssl
import urllib.request

import pytest
import trustme
from msgspec.structs import replace

from benchmarks.serving import serving
from qd_middleware.config.proxy import ProxySettings
from qd_middleware.config.settings import EmbedderSettings, Settings, UpstreamSettings
from qd_middleware.embedding.embedder import REVISIONS
from qd_middleware.embedding.model_files import find_model
from qd_middleware.http.nodes import read_nodes
from qd_middleware.http.offline import client
from qd_middleware.proxy.listeners import open_listeners
from qd_middleware.proxy.preflight import preflight
from qd_middleware.proxy.supervisor import supervise
from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import free_port
from tests.proxy.talk import NO_EMBEDDER, Exchange, call, eventually, match, running_node


def settings_for(url, index="docs", **options):
    return Settings(upstream=UpstreamSettings((url,), **options)).naming(index)


def test_a_missing_index_is_one_line_and_a_failure(qd, upstream):
    result = qd("serve", "--upstream", upstream, "--index", "qd-absent", "--listen", "127.0.0.1:0")
    [line] = result.stderr.splitlines()
    assert (result.returncode, 'no index "qd-absent"' in line) == (1, True)


def test_a_workers_start_up_error_is_one_line_and_a_failure(qd, tmp_path):
    (tmp_path / "qd.toml").write_text('plugins = ["absent_module:x"]\n' + NO_EMBEDDER)
    options = ("--no-check", "--listen", "127.0.0.1:0", "--config", tmp_path / "qd.toml")
    result = qd("serve", "--index", "docs", "--workers", 2, *options, timeout=60)
    [line] = result.stderr.splitlines()
    assert (result.returncode, "absent_module" in line) == (1, True)


def test_an_embedder_that_failed_to_load_joins_without_a_restart(upstream, docs, tmp_path):
    folder, default = tmp_path / "model", EmbedderSettings().model
    config = f'embedder.model = "{folder}"\n[index.{docs}]\ndeadline_ms = 20000'
    with serving(upstream, config=config) as proxy:
        assert "Cannot load" in str(call(proxy.admin, "GET", "/readyz").json["notices"])
        folder.symlink_to(find_model(default, REVISIONS[default]).tokenizer.parent)
        eventually(lambda: not call(proxy.admin, "GET", "/readyz").json["notices"], 60)
        body, always = match("solar roof by the sea"), [("X-QD-Mode", "always")]
        reply = call(proxy.url, "POST", f"/{docs}/_search", body, always)
        assert "semantic" in reply.headers["X-QD-Route"]


def test_a_proxy_refuses_to_be_its_own_cluster():
    port = free_port()
    settings = replace(
        settings_for(f"http://localhost:{port}"), proxy=ProxySettings(f"127.0.0.1:{port}")
    )
    with pytest.raises(QdError, match="own address"):
        supervise(settings, announce=print)


async def test_an_unreachable_cluster_is_named_with_the_way_out():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(QdError, match=f"Cannot reach {url}: Connection refused.*--no-check"):
        await preflight(settings_for(url))


async def test_a_web_server_is_not_taken_for_a_cluster(node):
    node.answers(200, b"<html>")
    with pytest.raises(QdError, match="Check --upstream"):
        await preflight(settings_for(node.url))


@pytest.mark.parametrize("status", [401, 403, 503])
async def test_a_cluster_that_refuses_strangers_is_good_enough(node, status):
    node.answers(status)
    [notice] = await preflight(settings_for(node.url))
    assert str(status) in notice


async def test_a_pattern_may_match_nothing_yet(upstream):
    notices = await preflight(settings_for(upstream, "qd-absent-*"))
    assert notices == ['No index matches "qd-absent-*" yet.']


async def test_a_path_prefix_goes_before_each_target(node):
    node.answers()
    await preflight(settings_for(f"{node.url}/search/"))
    assert node.seen[0].target == "/search/docs/_search"


@pytest.mark.parametrize(
    ("listen", "cause"),
    [("9210x", "not HOST:PORT"), ("127.0.0.1:99999", "not HOST:PORT"), (None, "already in use")],
)
def test_a_bad_address_is_named(node, listen, cause):
    with pytest.raises(QdError, match=cause):
        open_listeners(ProxySettings(listen=listen or f"127.0.0.1:{node.server_port}"))


def test_two_proxies_start_without_naming_admin_ports():
    first, second = (open_listeners(ProxySettings(listen="127.0.0.1:0")) for _ in range(2))
    assert first.admin_url != second.admin_url
    first.close()
    second.close()


def test_a_bad_certificate_is_named(tmp_path):
    (tmp_path / "cert.pem").write_text("not PEM")
    with pytest.raises(QdError, match=r"cert\.pem: not a certificate"):
        open_listeners(ProxySettings(cert_file=str(tmp_path / "cert.pem")))


@pytest.fixture
def secure(upstream, tmp_path):
    """A node behind TLS, its authority's file, and a certificate with its key."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "cert.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    with running_node(upstream, tls=context) as node:
        yield node, tmp_path / "ca.pem", tmp_path / "cert.pem"


def test_tls_works_on_both_sides(secure, docs):
    node, ca, cert = secure
    options = ("--index", docs, "--ca-file", ca, "--cert-file", cert)
    with serving(node.url, *options, config=NO_EMBEDDER) as proxy:
        assert proxy.url.startswith("https://")
        trust = ssl.create_default_context(cafile=ca)
        with urllib.request.urlopen(f"{proxy.url}/{docs}/_search?q=solar", context=trust) as reply:
            assert b"solar" in reply.read()
        assert call(proxy.admin, "GET", "/readyz").status == 200


def test_an_early_refusal_over_tls_reaches_the_caller(secure):
    node, ca, _ = secure
    node.behave = Exchange.refuse_early
    options = ("--index", "docs", "--no-check", "--ca-file", ca)
    with serving(node.url, *options, config=NO_EMBEDDER) as proxy:
        statuses = [call(proxy.url, "POST", "/_bulk", b"x" * 8 * 2**20).status for _ in range(60)]
    assert statuses == [413] * 60


async def test_certificates_are_verified_by_default(secure, docs):
    with pytest.raises(QdError, match=r"certificate is not trusted.*--ca-file"):
        await preflight(settings_for(secure[0].url, docs))
    assert secure[0].seen == []


async def test_verification_can_be_turned_off(secure, docs):
    assert await preflight(settings_for(secure[0].url, docs, verify=False)) == []


async def test_plain_http_to_a_tls_port_gets_a_hint(secure):
    with pytest.raises(QdError, match="expect https"):
        await preflight(settings_for(secure[0].url.replace("https", "http")))


async def test_a_client_certificate_is_presented_to_the_cluster(upstream, docs, tmp_path):
    authority, ca, cert = trustme.CA(), str(tmp_path / "ca.pem"), str(tmp_path / "qd.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("qd").private_key_and_cert_chain_pem.write_to_path(cert)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with running_node(upstream, tls=context) as node:
        with pytest.raises(QdError, match="client certificate"):
            await preflight(settings_for(node.url, docs, ca_file=ca))
        settings = settings_for(node.url, docs, ca_file=ca, cert_file=cert)
        assert await preflight(settings) == []
        with client(settings.upstream) as elastic:
            assert elastic.count(index=docs)["count"] == 60


@pytest.mark.parametrize(
    ("parts", "url"),
    [
        ("cloud.example$abc123$def456", "https://abc123.cloud.example"),
        ("cloud.example:9243$abc123$def456", "https://abc123.cloud.example:9243"),
    ],
)
def test_a_cloud_id_stands_for_its_url(parts, url):
    cloud_id = f"shop:{base64.b64encode(parts.encode()).decode()}"
    assert [node.url for node in read_nodes(UpstreamSettings((cloud_id,)))] == [url]
