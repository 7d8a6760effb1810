"""The page among real services. The scorer is the toy one, which loads no model."""

import re
from contextlib import closing

import pytest
from kafka import KafkaProducer
from playwright.sync_api import expect

from deploy.local import free_port
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.activity import ActivityPoller
from tagstream_services.sites.keys import create_key
from tests.gateway.served import Served
from tests.kafka.pipeline import REAL, TOY, Pipeline, eventually, fresh_cluster, fresh_settings, post

SOON = {"timeout": 60_000}


@pytest.fixture(scope="module")
def deployment(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    with Pipeline(folder, fresh_settings(kafka), TOY) as pipeline:
        key = create_key(pipeline.store, "forum", "secret")
        gateway = Served(folder / "gateway", place=pipeline.options)
        pipeline.instances.append(gateway)
        gateway.launch()
        pipeline.start("tokenizer", "scorer", "learner")
        pipeline.program = REAL
        pipeline.start("decider")
        gateway.wait_until_ready()
        yield pipeline, gateway, key


@pytest.fixture
def board(deployment, page):
    _, gateway, key = deployment
    page.add_init_script(f"sessionStorage.setItem('key', '{key}')")
    page.goto(f"{gateway.url}/dashboard?site=forum")
    return page


def test_a_stopped_scorer_shows_as_stuck_and_its_lag_drains(deployment, board):
    pipeline, services = deployment[0], board.locator("#services li")
    pipeline["scorer"].stop()
    pipeline.send([post(n, f"post {n}", site="forum") for n in range(7)])
    expect(board.get_by_role("status")).to_have_text("Stuck at the scorer", **SOON)
    expect(board.locator("#services .stuck")).to_have_text(re.compile("^scorer.*7 waiting$"))

    pipeline["scorer"].start()
    expect(board.locator("#feed li")).to_have_count(7, **SOON)
    expect(services.locator("span")).to_have_text(["0 waiting"] * 4, **SOON)
    expect(board.get_by_role("status")).to_have_text(re.compile("Flowing|Quiet"))
    eventually(lambda: pipeline["decider"].metric("tagstream_model_posts") == 7)


def test_a_site_sees_only_its_own_dead_letters(deployment, board):
    pipeline = deployment[0]
    with closing(KafkaProducer(**clients.options(pipeline.settings, 30))) as producer:
        for key in (b"rival/1", b"no site", b"forum/<b>7</b>"):
            producer.send(pipeline.settings.topic("posts"), b"\xff", key, partition=0).get(30)
    expect(board.locator("#letters li")).to_have_text([re.compile("not a protobuf.*tokenizer.*<b>7</b>")], **SOON)


def test_without_redis_the_page_says_so_and_still_shows_the_services(deployment, board):
    deployment[0].redis.kill()
    expect(board.get_by_role("status")).to_have_text("Redis cannot be reached", **SOON)
    expect(board.locator("#services li")).to_have_count(4, **SOON)


def test_no_request_waits_for_a_broker_that_is_down():
    poller = ActivityPoller(fresh_cluster(f"127.0.0.1:{free_port()}"))
    assert not poller.latest().unreachable
    eventually(lambda: poller.latest().unreachable == ("Kafka",))
