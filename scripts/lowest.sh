#!/usr/bin/env bash
# Tests the lowest versions that pyproject.toml allows. Run it as `make lowest`.
set -euo pipefail
venv=build/lowest
"$PYTHON" -m venv --clear "$venv"
"$venv/bin/python" - >"$venv/bounds.txt" <<'EOF'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["postgres"]:
    name, bound = requirement.split(">=", 1)
    print(f"{name}=={bound}")
EOF
# The test tools are pinned, and all else that is needed is at its newest, as a user would get it.
tools=$(grep -iE '^(httpx|hypothesis|jsonschema|pytest|pytest-asyncio|pytest-timeout)==' constraints.txt)
"$venv/bin/python" -m pip install --quiet --no-compile --requirement "$venv/bounds.txt" \
  --editable . $tools

# A real server, and the tests that lean most on each library.
"$venv/bin/python" -m pytest --quiet --disable-warnings \
  tests/api/test_{real_model,openapi,excerpts}.py \
  tests/calibration_store/test_compatibility.py \
  tests/engines/local/test_checkpoints.py \
  tests/engines/remote/test_client.py \
  tests/labelled/formats tests/labelled/test_{answers,rare_labels}.py \
  tests/study
