"""The short form of `make chaos`, and proof that its verifier can fail."""

from copy import deepcopy

import pytest

from tests.chaos import faults, history, verifier
from tests.chaos.faults import Fault
from tests.chaos.run import Run
from tests.kafka.pipeline import fresh_settings

pytestmark = pytest.mark.whole_stack

CRASH = Fault("kill -9 tokenizer", faults.kill_mid_batch, ("tokenizer", "before"))
FAULTS = [
    Fault("Redis loses its last writes", faults.lose_redis_tail, (1,)),
    Fault("webhook failing", faults.degrade_webhook, (0.3, 0, 500)),
    Fault("batches cannot be decoded", faults.break_codec, ("snappy", 0.5)),
    CRASH,
    Fault("Redis master killed", faults.replace_redis_master, ("killed",)),
    Fault("Redis wiped", faults.wipe_redis),
]


@pytest.fixture(scope="module")
def histories(kafka, tmp_path_factory):
    """That of a run, and that after one more crash, of a tokenizer that commits too early."""
    with Run(tmp_path_factory.mktemp("chaos"), fresh_settings(kafka), seed=1) as run:
        for fault in FAULTS:
            run.inject(fault, events=600)
        run.finish()
        correct = history.read(run.history.path)
        run.services.remove(*run.services["tokenizer"])
        run.services.add("tokenizer", "--commit-first")
        run.inject(CRASH, events=200, probing=False)
        run.finish()
        return correct, history.read(run.history.path)


def test_nothing_is_lost(histories):
    correct, _ = histories
    assert verifier.report(correct)
    assert [fault for fault, _ in verifier.recoveries(correct)] == [fault.name for fault in FAULTS]
    assert all(correct[kind] for kind in ("refused", "dead letter", "exit"))


def test_committing_before_sending_is_reported_as_losses(histories):
    _, broken = histories
    # What else goes wrong depends on which events the lost batch held. CORRUPTIONS shows that those checks can fail.
    assert "lost_events" in verifier.violations(broken)


def learn_a_deleted_post(lines):
    site, post = next(key for key, event in verifier.winning_events(lines).items() if "deleted" in event["post"])
    next(state for state in lines["store"] if state["site"] == site)["learned"].append(post)


CORRUPTIONS = [
    ("lost_events", lambda lines: lines["dead letter"].clear()),
    ("wrong_refusals", lambda lines: lines["status"].append({"site": "cooking", "status": 401})),
    ("undelivered", lambda lines: lines["call"][-1]["tags"].append("made up")),
    ("out_of_order", lambda lines: lines["call"].reverse()),
    ("wrong_posts", learn_a_deleted_post),
    ("wrong_sums", lambda lines: lines["memory"][0]["digests"].popitem()),
    ("unrecovered", lambda lines: lines["learned"].clear()),
]


@pytest.mark.parametrize(("check", "corrupt"), CORRUPTIONS, ids=[check for check, _ in CORRUPTIONS])
def test_each_check_can_fail(histories, check, corrupt):
    corrupt(lines := deepcopy(histories[0]))
    assert check in verifier.violations(lines)
