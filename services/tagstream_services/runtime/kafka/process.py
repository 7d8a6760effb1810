"""One service as a process: starting it, running its workers, and stopping it."""

import asyncio
import gc
import logging
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from tagstream.errors import InvalidSetting, TagstreamError
from tagstream.stores.redis import RedisStore
from tagstream_services.monitoring import logs
from tagstream_services.monitoring.faults import BackgroundTasks
from tagstream_services.monitoring.health import HealthCheck, serving_metrics
from tagstream_services.monitoring.recorder import SizeExporter
from tagstream_services.runtime.kafka.backed_up_store import BackedUpStore
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.handlers import Handler, TransformHandler
from tagstream_services.runtime.kafka.positions import StoredPositions
from tagstream_services.runtime.kafka.sink_handler import SinkHandler
from tagstream_services.runtime.step_runner import SYNC_SECONDS
from tagstream_services.runtime.steps import Context, Service

log = logging.getLogger(__name__)

_SAVE_SECONDS = 4.0  # at a stop, which the watchdog ends after 8


def run_service(name: str, cluster: Cluster, context: Context, metrics_host: str, metrics_port: int | None) -> None:
    """Run until SIGTERM or SIGINT. This takes over the process: its main thread, its signals and its logging.

    Trouble while starting is raised. Later, Kafka and Redis are waited for.
    """
    pipeline, store = cluster.pipeline, context.store
    assert isinstance(store, BackedUpStore)
    if not (services := [service for service in pipeline.services if service.process == name]):
        known = dict.fromkeys(service.process for service in pipeline.services)
        raise InvalidSetting(f"the service must be one of gateway, {', '.join(known)}")
    _on_stop_signal(_exit)
    context.caught_up = CatchUpCheck(cluster, store, [service for service in services if not service.writes])
    checks = [HealthCheck() for _ in services]  # one each, or an idle worker would hide a stuck one

    with serving_metrics(checks[0], metrics_host, metrics_port), ExitStack() as stack:
        cluster.create_topics()
        logs.configure(name)  # only now, so that a wrong address or password gets one plain line
        if services[0].reads == pipeline.posts:
            for fault in cluster.unsafe_settings():
                log.warning("%s", fault)
        if uses_store := services[0].step.uses_store:
            store.restore_if_wiped()
        handlers = [(TransformHandler if one.writes else SinkHandler)(one, context, cluster) for one in services]
        for handler in handlers:
            stack.enter_context(closing(handler)).runner.warm_up()
            handler.runner.load_in_background()
        try:
            tasks = stack.enter_context(BackgroundTasks(name))
            if uses_store:
                store.keep_in_sync(tasks)
            for service, check in zip(services, checks, strict=True):
                check.note_progress()
                stack.enter_context(check.watchdog())
                stack.enter_context(service.step.background(context))
                if service.writes == pipeline.results:
                    tasks.repeat("export the sites' sizes", SizeExporter(store, name).export, SYNC_SECONDS)
            asyncio.run(_run_workers(cluster, handlers, checks))
            (saving := threading.Thread(target=context.sites.save, name="save the models", daemon=True)).start()
            saving.join(_SAVE_SECONDS)
        except TagstreamError:
            raise
        except Exception as error:
            log.exception("unexpected error")
            raise TagstreamError(f"the {name} stopped on an unexpected {type(error).__name__}") from None
    log.info("stopped")


async def _run_workers(cluster: Cluster, handlers: Sequence[Handler], checks: Sequence[HealthCheck]) -> None:
    """When one worker ends, the others are stopped."""
    from tagstream_services.runtime.kafka.worker import Worker  # faust takes a second to import

    def stop() -> None:
        for check in checks:
            check.stop()

    _tune_memory()
    _on_stop_signal(stop)
    workers = [Worker(one, cluster.settings, check) for one, check in zip(handlers, checks, strict=True)]
    running = [asyncio.create_task(worker.run()) for worker in workers]
    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
    stop()
    await asyncio.wait(running)
    await asyncio.gather(*running)


class CatchUpCheck:
    """Says whether these sinks have read again all that Redis may have lost. Safe across threads.

    A Redis that has lost writes may hold a delivery whose successor the site already has. So after a start, a restart
    of Redis or a step backwards, this is False until the sinks have reached what were then their topics' ends.
    """

    def __init__(self, cluster: Cluster, store: RedisStore, sinks: Sequence[Service]) -> None:
        self._cluster, self._store, self._sinks = cluster, store, sinks
        self._lock = threading.Lock()
        self._run_id = ""
        self._seen: dict[tuple[Service, int], int] = {}
        self._ends: dict[tuple[Service, int], int] = {}

    def __call__(self) -> bool:
        with self._lock:
            reached, run_id = self._offsets(), self._store.run_id()
            if run_id != self._run_id or any(reached[key] < offset for key, offset in self._seen.items()):
                self._ends = {
                    (sink, where.partition): span.stop if span else 0
                    for sink in self._sinks
                    for where, span in self._cluster.spans(sink.reads.name).items()
                }
                reached = self._offsets()
            self._run_id, self._seen = run_id, reached
            return all(reached[key] >= end for key, end in self._ends.items())

    def _offsets(self) -> dict[tuple[Service, int], int]:
        return {
            (sink, partition): position.offset
            for sink in self._sinks
            for partition, position in StoredPositions(self._store, sink).read({p for _, p in self._ends}).items()
        }


def _tune_memory() -> None:
    # By default Python looks for cycles several times in each batch, and now and then through all it has loaded.
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)
    # glibc hands a batch's memory back to the system, and the next batch faults it in again page by page.
    # It keeps up to twice the size of the largest block that it has seen freed.
    bytes(8 * 2**20)


def _exit() -> None:
    raise SystemExit(0)  # no batch has been fetched yet


def _on_stop_signal(act: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: act())
