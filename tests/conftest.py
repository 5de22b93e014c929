"""Fixtures for every test: a real engine, indices on it, and the `qd` command."""

import os
import subprocess
import sys
import uuid
from pathlib import Path

import hypothesis
import pytest
from opensearchpy import OpenSearch, helpers
from typer.testing import CliRunner

import qd_middleware
from qd_middleware.cli.main import build
from qd_middleware.local.engine import DEFAULT_VERSION, local_engine
from tests.elastic.server import NO_SCRIPTS, elasticsearch

SAMPLE = Path(qd_middleware.__file__).parent / "data" / "sample"

hypothesis.settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception as error:
        if NO_SCRIPTS in str(error):
            pytest.skip("This build of Elasticsearch has no Painless module.")
        raise


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """The user's own settings, credentials and state folder are out of the tests' reach."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("QD_") and not name.startswith(("QD_TEST_", "QD_PACKAGES")):
                patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        yield


@pytest.fixture(autouse=True)
def _own_default_state(_own_environment, monkeypatch):
    """Each test has an empty default state folder, so none meets another's decisions."""
    monkeypatch.setenv("XDG_DATA_HOME", f"{os.environ['XDG_DATA_HOME']}/{uuid.uuid4().hex}")


@pytest.fixture(scope="session")
def upstream():
    """The URL of a real engine.

    It is QD_TEST_UPSTREAM, or an Elasticsearch from the zip that QD_TEST_ELASTICSEARCH names, or
    an OpenSearch of QD_TEST_VERSION.
    """
    if url := os.environ.get("QD_TEST_UPSTREAM"):
        yield url.rstrip("/")
        return
    archive, version = map(os.environ.get, ("QD_TEST_ELASTICSEARCH", "QD_TEST_VERSION"))
    with (
        elasticsearch(archive) if archive else local_engine(0, version or DEFAULT_VERSION) as engine
    ):
        yield engine.url


@pytest.fixture(scope="session")
def cluster(upstream):
    """An opensearch-py client, straight to the engine."""
    with OpenSearch(upstream, timeout=120) as client:
        yield client


@pytest.fixture(scope="session")
def index_name(cluster):
    """`index_name()` gives an unused name. An index made under it is deleted at the end."""
    names = []

    def new_name():
        names.append(f"qd-test-{uuid.uuid4().hex[:12]}")
        return names[-1]

    yield new_name
    for name in names:
        cluster.indices.delete(index=name, ignore_unavailable=True)


@pytest.fixture(scope="session")
def make_index(cluster, index_name):
    """`make_index({id: source}, mappings=None, settings=None)` gives a searchable index's name."""

    def make(docs, mappings=None, settings=None):
        name = index_name()
        body = {
            "mappings": mappings or {},
            "settings": {"number_of_replicas": 0} | (settings or {}),
        }
        cluster.indices.create(index=name, body=body)
        helpers.bulk(cluster, ({"_index": name, "_id": k, "_source": v} for k, v in docs.items()))
        cluster.indices.refresh(index=name)
        return name

    return make


@pytest.fixture(scope="session")
def qd():
    """`qd(*args, env=None, check=False, **options)` runs the command; options go to `run`."""

    def run(*args, env=None, check=False, timeout=300, **options):
        result = subprocess.run(
            [sys.executable, "-m", "qd_middleware", *map(str, args)],
            env=os.environ | {"COLUMNS": "160"} | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
            **options,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def warm(upstream):
    """`warm(index, state)` runs `qd warm` in this process, which saves its start-up each time."""

    def run(index, state, upstream=upstream):
        args = ["warm", "--index", index, "--upstream", upstream, "--state", str(state)]
        result = CliRunner().invoke(build(("warm",)), args, catch_exceptions=False)
        assert result.exit_code == 0, result.output

    return run


@pytest.fixture(scope="session")
def sample():
    """The demo's collection, a BEIR folder."""
    return SAMPLE


@pytest.fixture(scope="session")
def sample_index(qd, upstream, index_name):
    name = index_name()
    qd("index", SAMPLE, "--index", name, "--upstream", upstream, check=True)
    return name


@pytest.fixture(scope="session")
def sample_state(qd, upstream, sample_index, tmp_path_factory):
    """A state folder that holds the sample's vectors. Copy it before you calibrate or train."""
    state = tmp_path_factory.mktemp("sample-state")
    qd("warm", "--index", sample_index, "--upstream", upstream, "--state", state, check=True)
    return state
