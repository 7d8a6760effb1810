"""The compose file as Compose itself reads it, held against the command line and the other files."""

import json
import re
import subprocess
from pathlib import PurePosixPath

import pytest
from click.core import ParameterSource
from click.testing import CliRunner

from deploy.local import programs
from tagstream_services.cli import tagstream
from tagstream_services.cli.serve import run
from tagstream_services.pipeline import PIPELINE
from tests.deploy.files import DASHBOARD, GRAFANA, PANELS, PROMETHEUS, ROOT, load

OURS = ["gateway", *dict.fromkeys(service.process for service in PIPELINE.services)]
PASSWORDS = {"REDIS_PASSWORD": "with space, @ and /", "GRAFANA_PASSWORD": "another"}


def config(*options, **variables):
    command = [programs.docker_compose(), "--env-file", ".env.example", "config", "--format", "json", *options]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = config(**PASSWORDS)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_default_password(missing):
    done = config(**{name: value for name, value in PASSWORDS.items() if name != missing})
    assert done.returncode
    assert missing in done.stderr


def test_the_example_names_each_variable():
    named = re.findall(r"^#?(\w+)=", (ROOT / ".env.example").read_text(), re.MULTILINE)
    assert set(named) == set(json.loads(config("--variables", **PASSWORDS).stdout))


@pytest.mark.parametrize("name", OURS)
def test_the_command_line_takes_each_command_and_variable(services, name):
    service = services[name]
    command, *arguments = service["command"]
    assert tagstream.commands[command] is run
    environment = service["environment"] | {"TAGSTREAM_RETENTION_DAYS": "30"}  # by default it is empty, and so unset
    assert environment.keys() == service["environment"].keys()
    with CliRunner().isolation(env=environment):
        context = run.make_context(command, arguments)
    read = {
        option.envvar
        for option in run.params
        if context.get_parameter_source(option.name) is ParameterSource.ENVIRONMENT
    }
    assert read == {variable for variable in service["environment"] if variable.startswith("TAGSTREAM_")}

    given = context.params
    assert given["service"] == name
    assert f"SERVICES://{given['servers']}," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert given["redis_password"] == services["redis"]["command"][-1] == PASSWORDS["REDIS_PASSWORD"]
    if name == "gateway":
        assert (given["host"], given["require_keys"]) == ("0.0.0.0", True)
        assert given["port"] == service["ports"][0]["target"]


def test_prometheus_looks_for_each_service_where_it_listens(services):
    [job] = load(PROMETHEUS / "prometheus.yml")["scrape_configs"]
    [lookup] = job["dns_sd_configs"]
    assert lookup["names"] == OURS
    for name in OURS:
        variables = services[name]["environment"]
        assert (variables["TAGSTREAM_METRICS_HOST"], variables["TAGSTREAM_METRICS_PORT"]) == (
            "0.0.0.0",
            str(lookup["port"]),
        )


def test_only_loopback_is_published_and_nothing_stands_in_the_way_of_scaling(services):
    published = {name: [port["host_ip"] for port in one["ports"]] for name, one in services.items() if "ports" in one}
    assert published == {name: ["127.0.0.1"] for name in ("gateway", "kafka", "prometheus", "grafana")}
    assert not any("container_name" in services[name] for name in OURS)
    assert {volume["source"] for name in OURS for volume in services[name]["volumes"]} == {"snapshots"}


def test_each_container_is_pinned_checked_and_restarted(services):
    for name, service in services.items():
        assert service["healthcheck"]["test"]
        assert service["restart"] == "unless-stopped"
        if name in OURS:
            assert service["image"] == services["gateway"]["image"]
        else:
            assert re.fullmatch(r"[a-z/]+:v?\d+\.\d+\.\d+(-alpine)?", service["image"])
            assert any(volume["type"] == "volume" for volume in service["volumes"])


def test_the_image_is_built_from_files_that_exist_and_are_let_in(services):
    first, *patterns = (line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#")
    let_in = {pattern[1:] for pattern in patterns if pattern.startswith("!")}
    dockerfile = (ROOT / services["gateway"]["build"]["dockerfile"]).read_text()
    copied = {
        path for line in re.findall(r"^COPY (?!--from)(.*) \S+$", dockerfile, re.MULTILINE) for path in line.split()
    }
    assert first == "*"
    assert copied - let_in == {"."}
    assert all((ROOT / path).exists() for path in let_in)


def test_grafana_is_led_to_its_dashboard_and_that_to_prometheus(services):
    mounted = {volume["source"]: volume["target"] for volume in services["grafana"]["volumes"]}
    [provider] = load(GRAFANA / "provisioning/dashboards/tagstream.yml")["providers"]
    home = PurePosixPath(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert provider["options"]["path"] == mounted[str(GRAFANA / "dashboards")] == str(home.parent)
    assert (GRAFANA / "dashboards" / home.name).exists()

    [source] = load(GRAFANA / "provisioning/datasources/prometheus.yml")["datasources"]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert source["jsonData"]["timeInterval"] == load(PROMETHEUS / "prometheus.yml")["global"]["scrape_interval"]
    assert {panel["datasource"]["uid"] for panel in PANELS} == {source["uid"]}
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])
