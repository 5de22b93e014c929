import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest
import redis

from qd_middleware.util import conda
from qd_middleware.util.processes import free_port, tethered


class Server:
    """A real server that a test may stop and start again."""

    def __init__(self, name, folder):
        self._program = shutil.which(name) or conda.install(name, name) / "bin" / name
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.stack = ExitStack()
        self._folder = folder

    def start(self, *options):
        command = [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        running = tethered([*command, *options], cwd=self._folder, stdout=subprocess.DEVNULL)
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
def start_server(request, tmp_path):
    def start(name, *options):
        server = Server(name, tmp_path)
        server.start(*options)
        request.addfinalizer(server.kill)
        return server

    return start


@pytest.fixture(params=["redis-server", "valkey-server"])
def server(request, start_server):
    return start_server(request.param)
