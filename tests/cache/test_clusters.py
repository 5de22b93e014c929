"""The shared cache on three real Valkey nodes in cluster mode, and over TLS."""

import asyncio
import random

import pytest
import redis
import trustme

from qd_middleware.cache.factory import open_shared, open_store
from qd_middleware.cache.store import CacheFault
from qd_middleware.config.cache import CacheSettings
from qd_middleware.util.processes import free_port
from tests.proxy.talk import eventually

KEYS = [random.Random(number).randbytes(16) for number in range(100)]
SLOTS = 16_384


@pytest.fixture
def nodes(start_server):
    buses = [free_port() for _ in range(3)]
    servers = [
        start_server(
            "valkey-server",
            *("--cluster-enabled", "yes", "--cluster-require-full-coverage", "no"),
            *("--cluster-port", str(bus), "--cluster-config-file", f"{bus}.conf"),
        )
        for bus in buses
    ]
    clients = [redis.Redis.from_url(server.url) for server in servers]
    for n, client in enumerate(clients):
        slots = n * SLOTS // 3, (n + 1) * SLOTS // 3 - 1
        client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        client.execute_command("CLUSTER", "MEET", "127.0.0.1", servers[0].port, buses[0])

    def is_whole(client):
        info = client.cluster("INFO")
        return (info["cluster_state"], int(info["cluster_slots_ok"])) == ("ok", SLOTS)

    eventually(lambda: all(map(is_whole, clients)), 60)
    return servers


async def test_a_cluster_shares_vectors_and_decisions_over_all_its_nodes(nodes, tmp_path):
    one, other = (CacheSettings(url=node.url, cluster=True) for node in nodes[:2])
    async with open_shared(one, tmp_path, 20) as writer, open_shared(other, tmp_path, 20) as reader:
        await writer.keep_vectors({key: key * 2 for key in KEYS})
        await asyncio.gather(*(writer.keep_decision(key, b"first", 60) for key in KEYS))
        assert await reader.vectors([*KEYS, bytes(16)]) == [*(key * 2 for key in KEYS), None]
        assert {await reader.keep_decision(key, b"second", 60) for key in KEYS} == {b"first"}
    assert all(redis.Redis.from_url(node.url).dbsize() for node in nodes)


async def test_losing_a_node_loses_only_its_share_and_fails_no_search(nodes, tmp_path):
    settings = CacheSettings(url=nodes[0].url, cluster=True, timeout_ms=20_000)
    async with open_store(settings, tmp_path) as mine, open_shared(settings, tmp_path, 20) as other:
        await other.decision(KEYS[0])
        for key in KEYS:
            await mine.keep_decision(key, b"page one", 60)
        lost = redis.Redis.from_url(nodes[0].url).dbsize()
        nodes[0].kill()
        assert [await mine.decision(key) for key in KEYS] == [b"page one"] * len(KEYS)
        shared = 0
        for key in KEYS:
            try:
                shared += await other.decision(key) == b"page one"
            except CacheFault:
                lost -= 1
    assert (lost, shared > 0) == (0, True)


async def test_tls_is_used_and_the_server_is_verified(start_server, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    certificate.write_to_path(cert := tmp_path / "cert.pem")
    files = ("--tls-cert-file", cert, "--tls-key-file", cert)
    start_server("redis-server", "--tls-port", str(port), "--tls-auth-clients", "no", *files)
    url = f"valkeys://127.0.0.1:{port}/0"
    async with open_shared(CacheSettings(url=f"{url}?ssl_ca_certs={ca}"), tmp_path, 20) as store:
        assert await store.keep_decision(KEYS[0], b"in", 60) == b"in"
    async with open_shared(CacheSettings(url=url), tmp_path, 20) as store:
        with pytest.raises(CacheFault, match="CERTIFICATE_VERIFY_FAILED"):
            await store.decision(KEYS[0])
