import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest
import redis

from qd_middleware.cluster import conda
from qd_middleware.processes import free_port, tethered


class Server:
    """A real Redis server that a test may stop and start again."""

    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.stack = ExitStack()
        self._folder = folder

    def start(self, *options):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        program = program or conda.install("redis-server", "redis-server") / "bin" / "redis-server"
        command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *options]
        running = tethered(command, cwd=self._folder, stdout=subprocess.DEVNULL)
        self.process = self.stack.enter_context(running)
        while not self._answers():
            assert self.process.poll() is None
            time.sleep(0.01)

    def kill(self):
        self.process.kill()
        self.stack.close()

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    server.start()
    yield server
    server.kill()
