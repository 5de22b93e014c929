"""The files in es_plugin_config, each loaded by what would read it, where that can run here."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.request import urlopen

import kubernetes_validate
import promql_parser
import pytest
import yaml
from opensearchpy import OpenSearch
from prometheus_client.parser import text_string_to_metric_families
from typer.main import get_command

from benchmarks.serving import serving
from qd_middleware.cli.main import build
from qd_middleware.config.settings import EmbedderSettings, read_settings
from qd_middleware.embedding.embedder import REVISIONS
from qd_middleware.strategies.registry import open_plugins

ROOT = Path(__file__).parents[1]
CONFIG = ROOT / "es_plugin_config"


def text(name):
    return (CONFIG / name).read_text()


def options_of(name, arguments):
    """Parse a command line as `qd` would, without running it."""
    assert arguments[0] == name
    return get_command(build((name,))).commands[name].make_context(name, arguments[1:]).params


def test_the_list_names_every_file():
    files = {str(path.relative_to(CONFIG)) for path in CONFIG.glob("*/*")}
    assert set(re.findall(r"`(\w+/[\w.@-]+)`", text("README.md"))) == files


@pytest.mark.parametrize("path", sorted(CONFIG.glob("*/*.toml")), ids=lambda path: path.name)
async def test_each_settings_file_loads(path):
    settings = read_settings(path)
    named = {name for index in settings.index.values() for name in index.strategies}
    async with open_plugins(settings) as plugins:
        assert named and named <= set(plugins.strategies)


def test_the_index_template_applies(cluster, index_name):
    name = index_name()
    template = json.loads(text("engine/index-template.json")) | {"index_patterns": [name]}
    cluster.indices.put_index_template(name=name, body=template)
    try:
        cluster.index(index=name, body={"body": "running taps"}, refresh=True)
    finally:
        cluster.indices.delete_index_template(name=name)
    assert cluster.count(index=name, body={"query": {"match": {"body": "tap"}}})["count"] == 1


def test_the_slow_log_can_be_turned_off_again(cluster, make_index):
    name = make_index({})
    for file, present in (("slow-log.json", True), ("slow-log-off.json", False)):
        cluster.indices.put_settings(index=name, body=text(f"engine/{file}"))
        assert ("slowlog" in str(cluster.indices.get_settings(index=name))) == present


def test_the_roles_only_read():
    elastic = json.loads(text("engine/role-elasticsearch.json"))
    assert not elastic["cluster"] and [each["privileges"] for each in elastic["indices"]] == [
        ["read"]
    ]
    role = json.loads(text("engine/role-opensearch.json"))
    actions = role["cluster_permissions"] + role["index_permissions"][0]["allowed_actions"]
    assert all(fnmatchcase(action, "indices:data/read/*") for action in actions)


def test_the_follower_runs_a_valid_command_under_systemd_and_compose():
    unit = re.search(r"^ExecStart=(.*)", text("deploy/qd-warm@.service"), re.MULTILINE)[1]
    composed = yaml.safe_load(text("deploy/compose.yaml"))["services"]["warm"]["command"]
    assert options_of("warm", shlex.split(unit)[1:])["follow"]
    assert options_of("warm", composed)["follow"]


def test_the_unit_runs_a_valid_command():
    command = re.search(r"^ExecStart=(.*)", text("deploy/qd.service"), re.MULTILINE)[1]
    assert options_of("serve", shlex.split(command)[1:])["check"] is False


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "qd.service"
    unit.write_text(text("deploy/qd.service").replace("/opt/qd/bin/qd", sys.executable))
    check = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert check.returncode == 0 and "qd.service" not in check.stderr


def test_the_image_copies_real_files_and_runs_a_valid_command():
    dockerfile = text("deploy/Dockerfile")
    copied = " ".join(re.findall(r"^COPY (?!--)(.*) \S+$", dockerfile, re.MULTILINE)).split()
    assert copied and all((ROOT / name).exists() for name in copied)
    assert EmbedderSettings().model in dockerfile
    assert REVISIONS[EmbedderSettings().model] in dockerfile
    command = json.loads(re.search(r"^CMD (.*)", dockerfile, re.MULTILINE)[1])
    assert options_of("serve", command)["listen"] == "0.0.0.0:9210"


def test_compose_names_real_files_and_its_own_cache():
    services = yaml.safe_load(text("deploy/compose.yaml"))["services"]
    image = services["qd"]["build"]
    assert (CONFIG / "deploy" / image["context"] / image["dockerfile"]).is_file()
    settings = read_settings(CONFIG / "deploy" / services["qd"]["volumes"][0].partition(":")[0])
    assert re.search(r"//(\w+):", settings.cache.url)[1] in services


def test_the_sidecar_fits_the_schema_and_its_settings(tmp_path):
    config_map, deployment = yaml.safe_load_all(text("deploy/kubernetes-sidecar.yaml"))
    for manifest in (config_map, deployment):
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    sidecar, follower = deployment["spec"]["template"]["spec"]["initContainers"]
    (tmp_path / "qd.toml").write_text(config_map["data"]["qd.toml"])
    admin = read_settings(tmp_path / "qd.toml").proxy.admin
    assert admin.endswith(f":{sidecar['livenessProbe']['httpGet']['port']}")
    assert options_of("serve", sidecar["args"])["config"]
    assert options_of("warm", follower["args"])["follow"]


def test_the_dashboard_asks_for_metrics_that_the_proxy_has(upstream, sample_index):
    with serving(upstream, "--index", sample_index) as proxy, OpenSearch(proxy.url) as client:
        client.search(index=sample_index, body={"query": {"match": {"text": "tea"}}})
        with urlopen(f"{proxy.admin}/metrics") as reply:
            families = list(text_string_to_metric_families(reply.read().decode()))
    labels = {family.name: {k for s in family.samples for k in s.labels} for family in families}
    panels = json.loads(text("deploy/grafana-dashboard.json"))["panels"]
    for query in (target["expr"] for panel in panels for target in panel["targets"]):
        promql_parser.parse(query.replace("$__rate_interval", "1m"))
        for by, name in re.findall(r"(?:by \((.*?)\) )?\(rate\((\w+)_(?:total|bucket)", query):
            assert name in labels
            assert not labels[name] or set(re.findall(r"\w+", by)) <= labels[name]
