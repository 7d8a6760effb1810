"""The services that run on Kafka. Each imports its step when it starts, so that reading the table costs nothing."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

from tagstream.errors import InvalidInput, TagstreamError, Unavailable
from tagstream.messages_pb2 import Candidates, Passage, Question, Result, TextSettings, Tokens
from tagstream.stores.redis import RedisStore
from tagstream_services import logs, metrics
from tagstream_services.kafka import topics
from tagstream_services.kafka.answering import Answering
from tagstream_services.kafka.health import Health, serving
from tagstream_services.kafka.keeping import Keeper, Keeping
from tagstream_services.kafka.learning import Learning
from tagstream_services.kafka.publishing import CaughtUp, PublishingAnswers, PublishingResults
from tagstream_services.kafka.records import decoder, intake
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.kafka.stage import Stage, Transform
from tagstream_services.publisher import Courier

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    reads: str  # one of `topics.TOPICS`
    build: Callable[..., Stage]  # from the settings, store and text defaults, before the group is joined
    optional: bool = False  # a deployment may do without it
    also: Mapping[str, "Service"] = field(default_factory=dict)  # further groups that the same process joins
    beside: Callable[[KafkaSettings, RedisStore], AbstractContextManager[object]] = lambda *_: nullcontext()


def _tokenizer(settings: KafkaSettings, store: RedisStore, text_defaults: TextSettings) -> Stage:
    from tagstream_services.tokenizer import Tokenizer

    return Keeping(Transform(intake, Tokenizer(store, text_defaults), settings.topic("tokens")), Keeper(store))


def _scorer(settings: KafkaSettings, store: RedisStore, text_defaults: TextSettings) -> Stage:
    from tagstream_services.scorer import Scorer

    scorer = Scorer(store)
    scorer.warm_up()
    behind = metrics.SCORER_BEHIND.labels("scorer")
    return Transform(decoder(Tokens), scorer, settings.topic("candidates"), lambda: behind.set(scorer.refresh()))


def _decider(settings: KafkaSettings, store: RedisStore, text_defaults: TextSettings) -> Stage:
    from tagstream.warm_up import compile_network
    from tagstream_services.decider import Decider
    from tagstream_services.live.recorder import Recorder
    from tagstream_services.live.sizes import Sizes

    compile_network()
    decider, recorder, sizes = Decider(store), Recorder(store), Sizes(store)

    def decide(candidates: list[Candidates]) -> list[Result]:
        recorder.observe(results := decider(candidates))
        return results

    def upkeep() -> None:
        decider.share()
        recorder.write()
        sizes.export()

    return Transform(decoder(Candidates), decide, settings.topic("suggestions"), upkeep)


def _learner(settings: KafkaSettings, store: RedisStore, text_defaults: TextSettings) -> Stage:
    from tagstream_services.learner import entries_by_site
    from tagstream_services.tokenizer import Tokenizer

    tokenizer = cache(lambda: Tokenizer(store, text_defaults))  # only a rebuild needs one
    return Keeping(Learning(settings, store, entries_by_site, lambda events: tokenizer()(events)), Keeper(store))


def _answerer(
    settings: KafkaSettings, store: RedisStore, text_defaults: TextSettings, answer_model: Path | None = None
) -> Stage:
    from tagstream.answers.ranker import load_ranker
    from tagstream_services.answerer import Answerer

    answerer = Answerer(load_ranker(answer_model) if answer_model else None)
    # The first question loads tables, for long enough to cost a place in the group.
    answerer([Question(id="warm-up", question="Who wrote it?", passages=[Passage(text="A poet wrote it.")])])
    return Answering(answerer, settings.topic("answers"))


SERVICES = {
    "tokenizer": Service("posts", _tokenizer),
    "scorer": Service("tokens", _scorer),
    "decider": Service("candidates", _decider),
    "learner": Service("candidates", _learner),
    "publisher": Service(
        "suggestions",
        lambda settings, store, _: Keeping(PublishingResults(settings, store), Keeper(store)),
        optional=True,
        also={"publisher-answers": Service("answers", lambda settings, store, _: PublishingAnswers(settings, store))},
        beside=lambda settings, store: Courier(store, CaughtUp(settings, store)),
    ),
    "answerer": Service("questions", _answerer, optional=True),
}


class _BlamelessStore:
    """A store whose refusals, such as of a changed password, are no message's fault and so make no dead letters."""

    def __init__(self, store: RedisStore) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._store, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return method(*args, **kwargs)
            except InvalidInput as error:
                raise Unavailable(str(error)) from error

        return call


def run_service(
    name: str,
    settings: KafkaSettings,
    store: RedisStore,
    text_defaults: TextSettings,
    metrics_host: str,
    metrics_port: int | None,
    **step_options: Any,
) -> None:
    """Run until SIGTERM or SIGINT. This takes over the process: its main thread, its signals and its logging.

    Trouble while starting is raised. Later, Kafka and Redis are waited for.
    """
    from tagstream_services.kafka.worker import Worker  # faust takes a second to import

    if name not in SERVICES:
        raise InvalidInput(f"the service must be one of gateway, {', '.join(SERVICES)}")
    service, health = SERVICES[name], Health()
    _on_stop_signal(_leave)

    parts = {name: service, **service.also}
    healths = {part: Health() for part in service.also} | {name: health}  # or an idle part would hide a stuck one

    def stop() -> None:
        for one in healths.values():
            one.stop()

    async def work(stages: Mapping[str, Stage]) -> None:
        workers = [
            asyncio.create_task(Worker(part, settings.topic(parts[part].reads), stage, settings, healths[part]).run())
            for part, stage in stages.items()
        ]
        await asyncio.wait(workers, return_when=asyncio.FIRST_COMPLETED)
        stop()
        await asyncio.wait(workers)
        await asyncio.gather(*workers)

    with serving(health, metrics_host, metrics_port):
        topics.create_topics(settings)
        logs.configure(name)  # only now, so that a wrong address or password gets one plain line
        if service.reads == "posts":
            topics.warn_of_unsafe_posts(settings)
        store = cast(RedisStore, _BlamelessStore(store))
        stages = {part: parts[part].build(settings, store, text_defaults, **step_options) for part in parts}
        _tune_memory()
        _on_stop_signal(stop)
        try:
            with ExitStack() as stack:
                for one in healths.values():
                    one.beat()
                    stack.enter_context(one.watched())
                stack.enter_context(service.beside(settings, store))
                asyncio.run(work(stages))
        except TagstreamError:
            raise
        except Exception as error:
            log.exception("unexpected error")
            raise TagstreamError(f"the {name} stopped on an unexpected {type(error).__name__}") from None
    log.info("stopped")


def _tune_memory() -> None:
    # By default Python looks for cycles several times in each batch, and now and then through all it has loaded.
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)
    # glibc hands a batch's memory back to the system, and the next batch faults it in again page by page.
    # It keeps up to twice the size of the largest block that it has seen freed.
    bytes(8 * 2**20)


def _leave() -> None:
    raise SystemExit(0)  # nothing is in hand yet


def _on_stop_signal(act: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: act())
