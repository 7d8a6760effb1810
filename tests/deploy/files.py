"""The deployment's files, and the metrics that they may name."""

import json
import re
from pathlib import Path

import yaml
from prometheus_client.metrics import MetricWrapperBase

from tagstream_services.monitoring import metrics

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
GRAFANA = ROOT / "deploy/grafana"

DASHBOARD = json.loads((GRAFANA / "dashboards/tagstream.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]


def load(path):
    return yaml.safe_load(path.read_text())


def rules():
    return [rule for group in load(PROMETHEUS / "alerts.yml")["groups"] for rule in group["rules"]]


def defined_metrics():
    """The type and the labels of each, by the name that Prometheus sees."""
    return {
        metric._name + ("_total" if metric._type == "counter" else ""): (metric._type, list(metric._labelnames))
        for metric in vars(metrics).values()
        if isinstance(metric, MetricWrapperBase)
    }


def metrics_in(text):
    return {name.removesuffix("_bucket") for name in re.findall(r"(?<![:\w])(?:tagstream|process)_\w+", text)}
