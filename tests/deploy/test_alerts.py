import re

from deploy.local import programs
from tagstream_services.pipeline import PIPELINE
from tests.deploy.files import PROMETHEUS, ROOT, load, rules

ALERTS = {rule["alert"]: rule for rule in rules() if "alert" in rule}


def test_promtool_accepts_the_configuration_and_passes_the_cases():
    for arguments in (["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yml"]):
        programs.run("promtool", [programs.promtool(), *arguments], folder=PROMETHEUS)


def test_each_alert_has_a_case_that_fires_and_one_that_stays_quiet():
    checks = [check for case in load(PROMETHEUS / "alerts.test.yml")["tests"] for check in case["alert_rule_test"]]
    covered = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert covered == {(name, fires) for name in ALERTS for fires in (True, False)}


def test_each_alert_has_a_section_in_the_runbook():
    runbook = (ROOT / "docs/guides/runbook.md").read_text()
    assert re.findall(r"^## (Tagstream\w+)$", runbook, re.MULTILINE) == list(ALERTS)


def test_each_service_is_missed_when_it_is_down():
    processes = dict.fromkeys(service.process for service in PIPELINE.services)
    assert re.findall(r'service="(\w+)"', ALERTS["TagstreamServiceDown"]["expr"]) == ["gateway", *processes]
