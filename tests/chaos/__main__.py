"""The full run, as `make chaos` starts it. The verifier is another program."""

import argparse
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from tagstream_services.runtime.kafka.settings import KafkaSettings
from tests.chaos.cluster import three_brokers
from tests.chaos.faults import schedule
from tests.chaos.run import Run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--events", type=int, default=2000, help="the fewest that are sent for each fault")
parser.add_argument("--only", default="", help="a part of the names of the faults to inject")


def main(given):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers are stopped
    folder = Path(f".local/chaos/seed-{given.seed}").resolve()
    shutil.rmtree(folder, ignore_errors=True)
    started = time.monotonic()

    def report(message):
        print(f"{time.monotonic() - started:5.0f} s  {message}", file=sys.stderr, flush=True)

    with three_brokers(folder) as brokers:
        settings = KafkaSettings(",".join(broker.address for broker in brokers), replication=3, session_timeout=6)
        with Run(folder, settings, given.seed, brokers=brokers, instances=2) as run:
            faults = [fault for fault in schedule(run.rng) if given.only in fault.name]
            report(f"running, with the logs and the history in {folder}")
            with suppress(KeyboardInterrupt):  # the history so far is still verified
                for number, fault in enumerate(faults, 1):
                    report(f"{number}/{len(faults)} {fault.name}")
                    run.inject(fault, given.events)
            run.finish()
    report("done")


if __name__ == "__main__":
    main(parser.parse_args())
