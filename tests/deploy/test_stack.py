"""What `make up` starts, used as an operator would."""

import json
import subprocess
from contextlib import closing, suppress
from itertools import count
from string import Template

import httpx
import pytest
from click.testing import CliRunner

from deploy.local import programs
from deploy.local.process import HOST, PortTaken, require_free
from deploy.local.services import TAGSTREAM
from deploy.local.stack import Ports, Stack
from tagstream.ledger import ModelId
from tagstream.stores.redis import RedisStore
from tagstream_services.cli import tagstream
from tagstream_services.pipeline import PIPELINE
from tagstream_services.sites.results import latest_result
from tagstream_services.sites.webhooks import set_webhook
from tagstream_services.sites.weights import StoredWeights, write_weights
from tests.deploy.files import DASHBOARD, PANELS, ROOT, metrics_in, rules
from tests.kafka.pipeline import eventually
from tests.publisher.receiver import SECRET, Receiver

pytestmark = pytest.mark.whole_stack

SERVICES = {service.process for service in PIPELINE.services}
VARIABLES = {"__rate_interval": "1m", "window": "1m", "site": ".+"}


def free_ports():
    """In a row, and below those that the system gives to outgoing connections."""
    for first in range(21_000, 30_000, 20):
        with suppress(PortTaken):
            for port in range(first, first + 20):
                require_free(port, "the test")
            return Ports(kafka=first, redis=first + 2, gateway=first + 3, prometheus=first + 4, metrics=first + 5)
    raise AssertionError("no ports are free")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack"), free_ports())
    stack.prometheus.interval = "500ms"
    try:
        stack.up()
        yield stack
    finally:
        stack.down()
    assert not any(server.running for server in (stack.kafka, stack.redis, stack.prometheus, *stack.services))


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False, timeout=30) as client:
        yield client


@pytest.fixture(scope="module")
def prometheus_query(stack, http):
    def query(expression):
        answer = http.get(f"{stack.prometheus.url}/api/v1/query", params={"query": expression}).json()
        assert answer["status"] == "success", answer
        return [series for series in answer["data"]["result"] if series["value"][1] != "NaN"]

    return query


def deployment_options(stack):
    return ["--kafka", stack.kafka.address, "--redis", stack.redis.url]


@pytest.fixture(scope="module")
def traffic(stack, http):
    """A replay that does not end, with a webhook. Each call gives it more posts, and calls `suggest`."""
    sample = [json.loads(line) for line in (ROOT / "examples/sample.jsonl").read_text().splitlines()]
    numbers = count()
    with Receiver() as receiver, closing(RedisStore(stack.redis.url)) as store:
        set_webhook(store, "default", receiver.listen().url, SECRET, replays=True)
        command = [TAGSTREAM, "replay", "-", *deployment_options(stack)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as replay:

            def more():
                number = next(numbers)
                print(json.dumps(sample[number % len(sample)] | {"id": str(number)}), file=replay.stdin, flush=True)
                http.post(f"{stack.gateway.url}/v1/sites/default/suggest", json={"text": "bread"}).raise_for_status()

            yield more
    assert replay.returncode == 0


def run_command(stack, *words):
    return CliRunner().invoke(tagstream, [*words, *deployment_options(stack)], catch_exceptions=False)


@pytest.fixture
def damaged_site(stack, http):
    """A site whose post waits on damaged weights. It is repaired afterwards, and the post must then get its result."""
    site, post = "damaged", "1"
    with closing(RedisStore(stack.redis.url)) as store:
        write_weights(store, ModelId(site), StoredWeights(b"not weights"))
        http.put(f"{stack.gateway.url}/v1/sites/{site}/posts/{post}", json={"text": "bread"}).raise_for_status()
        yield site
        assert run_command(stack, "repair", "--site", site).exit_code == 0
        eventually(lambda: latest_result(store, site, post))
    eventually(lambda: not json.loads(run_command(stack, "status", "--json", "--site", site).stdout)["errors"])


def test_each_query_of_the_dashboard_and_each_metric_of_an_alert_has_data(traffic, damaged_site, prometheus_query):
    assert {variable["name"] for variable in DASHBOARD["templating"]["list"]} == VARIABLES.keys() - {"__rate_interval"}
    empty = {Template(target["expr"]).substitute(VARIABLES) for panel in PANELS for target in panel["targets"]}
    empty |= metrics_in(str([rule["expr"] for rule in rules()] + DASHBOARD["templating"]["list"]))

    def all_have_data():
        traffic()
        empty.difference_update([query for query in empty if prometheus_query(query)])
        return not empty

    with suppress(AssertionError):  # the next line says which
        eventually(all_have_data, 180)
    assert not empty
    alerts = eventually(lambda: prometheus_query('ALERTS{alertname="TagstreamSiteInTrouble"}'))
    assert [alert["metric"]["site"] for alert in alerts] == [damaged_site]


def test_promtool_finds_no_fault_in_any_service_s_metrics(stack, traffic, http):
    for service in stack.services:
        text = http.get(f"http://{HOST}:{service.metrics_port}/metrics").raise_for_status().text
        done = subprocess.run([programs.promtool(), "check", "metrics"], input=text, capture_output=True, text=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_status_and_prometheus_name_a_stopped_service_until_up_brings_it_back(stack, http, prometheus_query):
    def status(*options):
        done = run_command(stack, "status", *options)
        assert done.exit_code == 0
        return done

    def reported_down():
        return [alert["metric"]["service"] for alert in prometheus_query('ALERTS{alertname="TagstreamServiceDown"}')]

    eventually(lambda: prometheus_query("up") and not reported_down())
    healthy = json.loads(status("--json").stdout)
    assert (healthy["instances"], healthy["warnings"], healthy["errors"]) == (dict.fromkeys(SERVICES, 1), [], [])

    next(service for service in stack.services if service.name == "publisher").stop()
    http.put(f"{stack.gateway.url}/v1/sites/other/posts/1", json={"text": "bread"}).raise_for_status()
    eventually(lambda: json.loads(status("--json").stdout)["lag"]["publisher"])
    shown = status()
    assert "publisher      not running" in shown.stdout
    assert shown.stderr == "Warning: the publisher is not running: start it with `tagstream run publisher`\n"
    eventually(lambda: reported_down() == ["publisher"])

    stack.up()
    eventually(lambda: not reported_down() and not any(json.loads(status("--json").stdout)["lag"].values()))
