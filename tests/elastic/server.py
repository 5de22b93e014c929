"""Elastic's own server, from the `integ-test-zip` build that it publishes to Maven.

That build has the server, its HTTP layer and security, and none of the other modules.
"""

import subprocess
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

from qd_middleware.local.engine import DEFAULT_VERSION, install_opensearch, running_engine

NO_SCRIPTS = "script_lang not supported [painless]"
"""What this build answers to a script. A test that fails with these words is skipped."""


@contextmanager
def elasticsearch(archive):
    java = install_opensearch(DEFAULT_VERSION) / "lib" / "jvm"
    with tempfile.TemporaryDirectory(prefix="qd-elastic-", dir="/tmp") as name:
        folder = Path(name)
        with zipfile.ZipFile(archive) as files:
            files.extractall(folder)
        [home] = folder.iterdir()
        version = home.name.removeprefix("elasticsearch-")
        _add_analyzers(home, java, version)
        subprocess.run(["chmod", "-R", "a+rwx", folder], check=True)
        # The limit on clauses is worked out from the heap and the threads. These give 1,024.
        settings = {"xpack.security.enabled": False, "thread_pool.search.size": 64}
        with running_engine("Elasticsearch", version, home, java, settings=settings) as engine:
            yield engine


def _add_analyzers(home, java, version):
    plugin, classes = home / "plugins" / "analyzers", home / "classes"
    plugin.mkdir()
    source = Path(__file__).with_name("Analyzers.java")
    javac = [java / "bin" / "javac", "-proc:none", "-cp", f"{home}/lib/*", "-d", classes, source]
    subprocess.run(javac, check=True)
    subprocess.run([java / "bin" / "jar", "cf", plugin / "a.jar", "-C", classes, "."], check=True)
    (plugin / "plugin-descriptor.properties").write_text(
        "name=analyzers\ndescription=Lucene's analyzers\nversion=1\nclassname=Analyzers\n"
        f"java.version=21\nelasticsearch.version={version}\n"
    )
