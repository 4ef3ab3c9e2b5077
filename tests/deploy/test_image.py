"""What the image relies on, checked without a container engine."""

import json
import re
import subprocess
import sys

from tests.deploy.stack import ROOT, hanging_up
from tests.serving import REAL, REAL_MODEL, Process, environment

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def test_the_health_check_passes_only_while_questions_are_answered(replica):
    _python, *arguments = json.loads(re.search(r"^HEALTHCHECK .*CMD (.+)", DOCKERFILE, re.M)[1])

    def check():
        variables = environment(HOWSURE_PORT=str(replica.base_url.port))
        return subprocess.run([sys.executable, *arguments], env=variables, capture_output=True)

    assert check().returncode == 0
    replica.engine.healthy = False
    failed = check()
    assert failed.returncode == 1 and b"engine_unavailable" in failed.stdout


def test_a_cached_model_starts_after_one_try_at_a_hub_that_is_down(real, real_store, tmp_path):
    with hanging_up() as (port, requests):
        options = f"--model={REAL_MODEL}", f"--store={real_store}"
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_OFFLINE": "0"}
        server = Process(REAL, tmp_path, *options, **hub)
        try:
            server.wait_until_ready()
            assert server.serving("reviews") == 1
        finally:
            server.stop()
    assert sum(REAL_MODEL.encode() in request for request in requests) == 1
