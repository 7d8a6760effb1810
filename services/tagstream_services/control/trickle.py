"""Replaying a source that can keep us waiting, such as a pipe."""

import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue

from tagstream.messages_pb2 import Event, Result
from tagstream_services.runtime import LARGEST_BATCH, Runtime


def replay_as_they_come(
    runtime: Runtime, site: str, events: Iterable[Event], take: Callable[[list[Result]], None]
) -> None:
    """Each batch is whatever has come, so no post waits for later ones. `take` is called on another thread.

    The reading stays on this one, where Ctrl-C can end it. What was read by then is still learned.
    """
    waiting = SimpleQueue[Event | None]()
    room = threading.Semaphore(3 * LARGEST_BATCH)  # more than a runtime has in flight
    failures: list[Exception] = []

    def learn() -> None:
        try:
            for results in runtime.replay(site, iter(waiting.get, None), waiting.qsize):
                take(results)
                room.release(len(results))
        except Exception as error:
            failures.append(error)
            room.release()

    learner = threading.Thread(target=learn, daemon=True)
    learner.start()
    try:
        for event in events:
            room.acquire()
            if failures:
                break
            waiting.put(event)
    finally:
        waiting.put(None)
        learner.join()
    if failures:
        raise failures[0]
