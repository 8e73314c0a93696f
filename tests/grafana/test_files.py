import re
import subprocess
import sys

import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from tests.grafana.boards import ALERTS, BOARDS, FOLDER, PANELS, QUERIES
from worker import metrics

METRICS = [each.describe()[0] for each in vars(metrics).values() if isinstance(each, MetricWrapperBase)]
SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_count", "_sum"]}


def test_the_dashboards_are_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, FOLDER / "generate.py", tmp_path], check=True)
    written, committed = (
        {file.name: file.read_text() for file in folder.iterdir()}
        for folder in (tmp_path, FOLDER / "dashboards")
    )
    assert written == committed, "run `make generate`"


@pytest.mark.parametrize("command", ["check rules --lint-fatal alerts.yaml", "test rules alerts.test.yaml"])
def test_promtool(program, command):
    done = subprocess.run([program("promtool"), *command.split()], cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_an_alert_has_a_runbook_and_both_cases(rule):
    name = rule["alert"]
    page, _, anchor = rule["annotations"]["runbook"].partition("#")
    assert anchor == name.lower()
    assert f"\n### {name}\n" in (FOLDER.parent / page).read_text()
    tests = yaml.safe_load((FOLDER / "alerts.test.yaml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"] if case["alertname"] == name]
    assert {bool(case.get("exp_alerts")) for case in cases} == {True, False}


def test_every_queried_metric_is_exported():
    exported = {metric.name + suffix for metric in METRICS for suffix in SUFFIXES[metric.type]}
    queried = set(re.findall(r"usher_\w+", " ".join(QUERIES)))
    assert queried
    assert queried <= exported


def test_a_shared_gauge_is_never_summed_over_replicas():
    shared = "|".join(metric.name for metric in METRICS if "Shared by all replicas" in metric.documentation)
    uses = re.findall(rf"(\w+)(?: by \([^)]*\) )?\((?:{shared})\b", " ".join(QUERIES))
    assert uses == ["max"] * len(re.findall(shared, " ".join(QUERIES)))
    assert uses


def test_panels_follow_the_variables():
    for board in BOARDS:
        declared = {variable["name"] for variable in board["templating"]["list"]}
        assert set(re.findall(r"\$\{?([a-z]+)", str(board["panels"]))) == declared
    assert {panel["datasource"]["uid"] for panel in PANELS} == {"${datasource}"}
