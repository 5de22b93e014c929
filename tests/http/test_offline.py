import pytest

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.messages import Reply, Request
from qd_middleware.http.nodes import read_nodes
from qd_middleware.http.offline import (
    RetryingTransport,
    checked,
    client,
    credentials,
    search_request,
)
from qd_middleware.http.upstream import Upstream
from qd_middleware.util.errors import QdError


@pytest.mark.parametrize(
    ("environment", "value"),
    [
        ({"QD_USERNAME": "ann", "QD_PASSWORD": "a:b"}, "Basic YW5uOmE6Yg=="),
        ({"QD_API_KEY": "aWQ6a2V5\n"}, "ApiKey aWQ6a2V5"),
        ({"QD_API_KEY": "id:key"}, "ApiKey aWQ6a2V5"),
        ({"QD_TOKEN": "t"}, "Bearer t"),
    ],
)
def test_credentials_come_from_the_environment(monkeypatch, environment, value):
    for name, text in environment.items():
        monkeypatch.setenv(name, text)
    assert credentials() == (("Authorization", value),)


@pytest.mark.parametrize(("name", "value"), [("QD_PASSWORD", "s3cret"), ("QD_TOKEN", "s3cret\nx")])
def test_unusable_credentials_are_named_but_not_shown(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(QdError, match=name) as caught:
        credentials()
    assert "s3cret" not in str(caught.value)


def test_credentials_in_a_url_are_refused_but_not_shown():
    with pytest.raises(QdError, match="holds credentials") as caught:
        read_nodes(UpstreamSettings(("http://ann:s3cret@127.0.0.1:9200",)))
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["localhost:9200", "ftp://a", "http://", "http://a:b", "http://[", ""]
)
def test_a_bad_url_is_named(url):
    with pytest.raises(QdError, match="not an upstream URL"):
        read_nodes(UpstreamSettings((url,)))


@pytest.mark.parametrize(
    ("name", "cause"), [("bad.pem", "no certificate"), ("none.pem", "No such")]
)
def test_a_bad_ca_file_is_named(tmp_path, name, cause):
    (tmp_path / "bad.pem").write_text("not PEM")
    with pytest.raises(QdError, match=f"{name}.*{cause}"):
        read_nodes(UpstreamSettings(ca_file=str(tmp_path / name)))


class Scripted:
    def __init__(self, *statuses):
        self.statuses = list(statuses)

    async def send(self, request):
        return Reply(self.statuses.pop(0))


@pytest.mark.parametrize(
    ("statuses", "last"), [((429, 503, 200), 200), ((400, 200), 400), ((429, 429, 429, 200), 429)]
)
async def test_only_a_busy_cluster_is_retried_and_not_for_ever(statuses, last):
    patient = RetryingTransport(Scripted(*statuses), attempts=3, first_wait=0.001)
    assert (await patient.send(Request("GET", "/"))).status == last


@pytest.mark.parametrize(
    ("body", "cause"), [({}, 'no index "qd-absent"'), ({"colour": 1}, "400: Unknown key.*colour")]
)
async def test_the_engines_errors_become_one_line(upstream, body, cause):
    async with Upstream(UpstreamSettings((upstream,))) as transport:
        reply = await transport.send(search_request("qd-absent", body))
    with pytest.raises(QdError, match=cause):
        checked(reply)


async def test_a_line_break_cannot_start_a_header_of_its_own(upstream):
    async with Upstream(UpstreamSettings((upstream,))) as transport:
        with pytest.raises(QdError, match="cannot carry"):
            await transport.send(Request("GET", "/", (("X-Opaque-Id", "a\r\nX-Other: b"),)))


def test_elastics_client_works_on_the_engine(upstream, make_index):
    with client(UpstreamSettings((upstream,))) as elastic:
        assert elastic.count(index=make_index({"1": {"text": "x"}}))["count"] == 1
