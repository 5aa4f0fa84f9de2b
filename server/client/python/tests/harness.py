"""A real hub for the tests, and a way to it that can fail. SANDHUB_BINARY names the program."""

import contextlib
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

# It prints once it holds the lock, and keeps that until it is killed.
HOLD_LOCK = "flock lock sh -c 'echo held; exec sleep 1000'"


class LocalHub:
    def __init__(self):
        self.temporary = tempfile.TemporaryDirectory()
        os.chmod(self.temporary.name, 0o755)  # sandboxes may run as other users
        self.data_dir = Path(self.temporary.name, "data")
        command = [os.environ["SANDHUB_BINARY"], "serve", "--listen", "127.0.0.1:0", "--data-dir", self.data_dir]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        self.url = re.search(r"http://[\d.:]+", self.process.stdout.readline())[0]
        self.token = (self.data_dir / "token").read_text().strip()

    def remove(self):
        self.process.terminate()
        self.process.communicate()
        self.temporary.cleanup()


class Relay:
    """Passes connections on to a hub. left, unless None, is how many more bytes each passes to its client."""

    def __init__(self, hub):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = []
        self.silenced = set()
        self.left = None
        threading.Thread(target=self._accept, args=(int(hub.url.rsplit(":")[-1]),), daemon=True).start()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                hub = socket.create_connection(("127.0.0.1", port))
                self.sockets += [client, hub]
                threading.Thread(target=self._carry, args=(client, hub, None), daemon=True).start()
                threading.Thread(target=self._carry, args=(hub, client, self.left), daemon=True).start()

    def _carry(self, source, target, left):
        with contextlib.suppress(OSError):
            while left != 0 and (data := source.recv(65536)[:left]):
                left = left and left - len(data)
                if source not in self.silenced:
                    target.sendall(data)
        _end(source, target)

    def silence(self):
        self.silenced.update(self.sockets)

    def cut(self):
        _end(*self.sockets)

    def close(self):
        _end(self.listener, *self.sockets)


def _end(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()


def eventually(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class WithHub(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.local = LocalHub()
        cls.addClassCleanup(cls.local.remove)

    def relay(self):
        relay = Relay(self.local)
        self.addCleanup(relay.close)
        return relay

    def directory(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        return Path(temporary.name)
