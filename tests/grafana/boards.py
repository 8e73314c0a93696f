"""The dashboards and alerts, as they are committed."""

import json
from pathlib import Path

import yaml

FOLDER = Path(__file__).parents[2] / "grafana"
BOARDS = [json.loads(file.read_text()) for file in sorted((FOLDER / "dashboards").glob("*.json"))]
PANELS = [panel for board in BOARDS for panel in board["panels"] if panel["type"] != "row"]
(GROUP,) = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]
ALERTS = GROUP["rules"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]] + [
    rule["expr"] for rule in ALERTS
]
