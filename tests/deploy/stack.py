"""The files in deploy/, run by Debian's nginx and Prometheus with other addresses and paths."""

import json
import os
import re
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.serving import Client, until

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
REPLICAS = ("replica-1", "replica-2")


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    return found or missing(name)


def missing(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed: see .ci/run")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def hanging_up():
    """The port of a server that hangs up on every request, and those requests' first lines."""
    requests = []

    class HangUp(socketserver.StreamRequestHandler):
        def handle(self):
            requests.append(self.rfile.readline())

    with socketserver.TCPServer(("127.0.0.1", 0), HangUp) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_address[1], requests
        finally:
            server.shutdown()


def localised(file, folder, ports, listen):
    """A copy for loopback. What it replaces is read from the Compose file, so the two agree."""
    text = file.read_text().replace("/tmp/", f"{folder}/").replace("/dev/stdout", f"{folder}/log")
    inner_port = SERVICES["nginx"]["ports"][0].rpartition(":")[2]
    text = text.replace(f"listen {inner_port} ", f"listen 127.0.0.1:{listen} ")
    for port in ports[len(REPLICAS) :]:
        last = SERVICES[REPLICAS[-1]]["networks"]["default"]["ipv4_address"]
        text = re.sub(rf"server {last}:8000( .*;)", rf"\g<0>\nserver 127.0.0.1:{port}\1", text)
    for name, port in zip(REPLICAS, ports[: len(REPLICAS)], strict=True):
        for host in (name, SERVICES[name]["networks"]["default"]["ipv4_address"]):
            text = text.replace(f"{host}:8000", f"127.0.0.1:{port}")
    addresses = re.findall(r'(?:server |listen |")([\w.-]+:\d+|\d+(?= backlog))', text)
    assert all(address.startswith("127.0.0.1:") for address in addresses), addresses
    copy = folder / file.name
    copy.write_text(text)
    return copy


class Daemon(Client):
    def __init__(self, port, log):
        super().__init__(f"http://127.0.0.1:{port}")
        self._log = log

    @property
    def output(self):
        return self._log.read_text()


class Nginx(Daemon):
    def tries(self, response):
        """The status from each replica that nginx tried for this response; 502 if it was gone."""
        wanted = response.headers["x-request-id"]
        [line] = until(lambda: [line for line in self.output.splitlines() if wanted in line])
        return json.loads(line)["replica_statuses"].split(", ")


class Prometheus(Daemon):
    def query(self, expression):
        reply = self.get("/api/v1/query", params={"query": expression}).json()
        assert reply["status"] == "success", reply
        return [(one["metric"], float(one["value"][1])) for one in reply["data"]["result"]]


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory(prefix="howsure-deploy-") as folder:
        # Under root, nginx's workers run as nobody.
        Path(folder).chmod(0o711)
        yield Path(folder)


@contextmanager
def _running(command, kind, port, folder, probe):
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)

    def is_up():
        assert process.poll() is None, client.output
        with suppress(httpx.TransportError):
            return client.get(probe).status_code != 503

    try:
        with kind(port, folder / "log") as client:
            until(is_up)
            yield client
    finally:
        process.terminate()
        process.wait()


@contextmanager
def nginx(ports):
    with _folder() as folder:
        port = free_port()
        config = localised(DEPLOY / "nginx.conf", folder, ports, port)
        command = [program("nginx"), "-c", config, "-g", "daemon off;"]
        with _running(command, Nginx, port, folder, "/metrics") as client:
            yield client


@contextmanager
def prometheus(ports):
    with _folder() as folder:
        port = free_port()
        shutil.copy(DEPLOY / "prometheus/alerts.yml", folder)
        config = localised(DEPLOY / "prometheus/prometheus.yml", folder, ports, port)
        command = [
            program("prometheus"),
            f"--config.file={config}",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        with _running(command, Prometheus, port, folder, "/-/ready") as client:
            yield client
