import json
import math
import re
import subprocess
import time

import pytest
import yaml

from tests.deploy import stack
from tests.deploy.stack import DEPLOY, ROOT, SERVICES, program
from tests.sample_rows import scored_rows
from tests.serving import until

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/howsure.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]
RULE_TESTS = ROOT / "tests/deploy/alerts.test.yml"


def as_grafana_sends(expression):
    for variable, value in {
        "$calibration": ".+",
        "$__rate_interval": "1m",
        "$__range": "3h",
    }.items():
        expression = expression.replace(variable, value)
    return expression


@pytest.fixture
def scraped(replica, start):
    """A Prometheus that has watched two replicas answer, refuse and fail."""
    replicas = [replica, start()]

    def traffic_was_seen():
        for one in replicas:
            one.batch([row["context"] for row in scored_rows(20)], max_error=0.2)
            one.ask("POISON")
            one.engine.healthy = False
            one.ask()
            one.engine.healthy = True
        return (
            len(prometheus.query("sum by (instance) (rate(howsure_p_single_count[1m])) > 0")) == 2
        )

    with stack.prometheus([one.base_url.port for one in replicas]) as prometheus:
        until(lambda: traffic_was_seen() or time.sleep(0.5))
        yield prometheus


def test_every_panel_and_rule_finds_its_data_in_what_replicas_export(scraped):
    for panel in PANELS:
        for target in panel["targets"]:
            found = scraped.query(as_grafana_sends(target["expr"]))
            assert found and all(math.isfinite(value) for _, value in found), panel["title"]
            labels = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
            assert all(labels <= series.keys() for series, _ in found), panel["title"]

    # A fallback such as `or vector(0)`, or a quiet alert, would hide a misspelt name or label.
    expressions = [target["expr"] for panel in PANELS for target in panel["targets"]]
    expressions += [rule["expr"] for rule in RULES]
    expressions += [variable["query"] for variable in DASHBOARD["templating"]["list"]]
    for selector in set(re.findall(r"(?<!:)\bhowsure_\w+(?:{[^}]*})?", " ".join(expressions))):
        assert scraped.query(as_grafana_sends(selector)), selector

    groups = scraped.get("/api/v1/rules").json()["data"]["groups"]
    assert sum(len(group["rules"]) for group in groups) == len(RULES)


def test_each_alert_fires_when_it_should_and_only_then():
    done = subprocess.run(
        [program("promtool"), "test", "rules", RULE_TESTS], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    cases = [
        case
        for test in yaml.safe_load(RULE_TESTS.read_text())["tests"]
        for case in test["alert_rule_test"]
    ]
    tested = {(case["alertname"], bool(case.get("exp_alerts"))) for case in cases}
    alerts = [rule["alert"] for rule in RULES if "alert" in rule]
    assert tested == {(alert, fires) for alert in alerts for fires in (True, False)}


def test_grafana_is_given_the_dashboard_and_its_data_source():
    def provisioned(path):
        return yaml.safe_load((DEPLOY / "grafana" / path).read_text())

    [source] = provisioned("datasources/prometheus.yml")["datasources"]
    assert {panel["datasource"]["uid"] for panel in PANELS} == {source["uid"]}
    assert source["url"] == "http://prometheus:" + SERVICES["prometheus"]["ports"][0].split(":")[-1]
    [provider] = provisioned("dashboards/provider.yml")["providers"]
    mount = f"./deploy/grafana/dashboards:{provider['options']['path']}:ro"
    assert mount in SERVICES["grafana"]["volumes"]
