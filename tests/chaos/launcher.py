"""The `tagstream` command, with hooks that a run controls through files in the process's folder.

`signal` holds a moment and a signal, such as "before SIGKILL". The process sends itself that signal during its next
batch, before or after sending the output, or at "snapshot" in the middle of writing one.
`inspect` asks for the digests of the models in memory.
`broken-codec` names a codec whose batches the process fails to decode.
With `--commit-first` the service is broken on purpose: it commits offsets as soon as it has fetched the records.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from pathlib import Path

SIGNAL, INSPECT, DIGESTS = Path("signal"), Path("inspect"), Path("digests.json")
BROKEN_CODEC = Path("broken-codec")


def digest(model):
    """Of the counts of titles' terms and pairs. A model numbers rows and tags as they come, so keys stand for them."""
    from tagstream.model.evidence.pairs import WordPairs
    from tagstream.model.evidence.terms import Terms
    from tagstream.model.tables.counts import LENGTH, START, TOTAL

    terms, counts = model.sources[Terms], []
    for kind, index in enumerate(one.index for one in (terms.words, terms.minor, model.sources[WordPairs].pairs)):
        heads, cells = index.counts.heads.tolist(), index.counts.cells.tolist()
        for key, row in index.slots.tolist():
            if (head := heads[row])[TOTAL]:
                counts.append((kind, key, "", head[TOTAL]))
                own = cells[head[START] : head[START] + head[LENGTH]]
                counts += ((kind, key, model.tags.keys[tag], count) for tag, count in own if count)
    return blake2b(repr((len(model), sorted(counts))).encode(), digest_size=16).hexdigest()


def _signal_if_requested(moment):
    if SIGNAL.exists() and (request := SIGNAL.read_text().split())[:1] == [moment]:
        SIGNAL.unlink()
        os.kill(os.getpid(), signal.Signals[request[1]])


def _snapshot_often():
    """Also of small sites. All instances share one folder, as on one machine."""
    from tagstream.stores import snapshots
    from tagstream_services.sites import model_copy

    model_copy.SNAPSHOT_FROM, model_copy.SNAPSHOT_SECONDS = 50, 5
    crc32 = snapshots.crc32

    def crc32_with_signals(part, *checksum):
        if isinstance(part, memoryview) and len(part) > 10_000 and sys._getframe(1).f_code.co_name == "write":
            _signal_if_requested("snapshot")
        return crc32(part, *checksum)

    snapshots.crc32 = crc32_with_signals


def _allow_signals():
    from tagstream_services.runtime.kafka.faust_producer import BatchProducer

    deliver = BatchProducer.deliver

    async def deliver_with_signals(self, *arguments):
        _signal_if_requested("before")
        await deliver(self, *arguments)
        _signal_if_requested("after")

    BatchProducer.deliver = deliver_with_signals


def _allow_broken_codecs():
    from tagstream_services.runtime.kafka import faust_app

    limit_decoders = faust_app.limit_decoders

    def decode_unless_broken(codec, decode, data):
        with suppress(FileNotFoundError):
            if BROKEN_CODEC.read_text() == codec:
                raise ValueError(f"{codec} is broken")
        return decode(data)

    def limit_and_break(module):
        limit_decoders(module)
        for name in [name for name in vars(module) if name.endswith("_decode")]:
            setattr(module, name, partial(decode_unless_broken, name.removesuffix("_decode"), getattr(module, name)))

    faust_app.limit_decoders = limit_and_break


def _commit_first():
    from tagstream_services.runtime.kafka.faust_consumer import BatchConsumer
    from tagstream_services.runtime.kafka.positions import Position

    fetch, commit = BatchConsumer.fetch, BatchConsumer.force_commit

    async def fetch_and_commit(self, *arguments):
        if records := await fetch(self, *arguments):
            self.done.update({record.partition: Position(record.offset + 1) for record in records})
            await commit(self)
        return records

    async def skip_commit(self, *_, **__):
        """The worker sets `done` back to the batch's start, and committing that would undo the early commit."""
        return False

    BatchConsumer.fetch, BatchConsumer.force_commit = fetch_and_commit, skip_commit


def _allow_inspection():
    from tagstream_services.sites.replicas import Replicas

    created, construct = [], Replicas.__init__

    def construct_and_list(self, store):
        construct(self, store)
        created.append(self)

    def write_digests():
        while True:
            time.sleep(0.1)
            if INSPECT.exists():
                digests = {}
                for model, replica in [pair for replicas in created for pair in replicas.loaded.items()]:
                    with replica.lock:
                        digests[str(model)] = digest(replica.model)
                DIGESTS.write_text(json.dumps(digests))
                INSPECT.unlink()

    Replicas.__init__ = construct_and_list
    threading.Thread(target=write_digests, daemon=True).start()


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as `main` does, but before the hooks import NumPy
    from tagstream_services.cli import main

    if "--commit-first" in sys.argv:
        sys.argv.remove("--commit-first")
        _commit_first()
    if "gateway" not in sys.argv:
        _allow_signals()
        _allow_broken_codecs()
    if {"scorer", "gateway"} & set(sys.argv):
        _allow_inspection()
        _snapshot_often()
    main()
