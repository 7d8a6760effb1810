"""`tagstream run` on the toy pipeline, with a scorer that loads a site for as long as it has a LOADING record."""

import sys
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))  # a service starts in a folder of its own

from tagstream_services import pipeline
from tagstream_services.cli import main
from tests.kafka.toy_pipeline import TOY_PIPELINE, ToyScorer

LOADING = "loading"


class SlowScorer(ToyScorer):
    loads_model = True

    def refresh(self):
        while self.store.count(self.site, LOADING):
            time.sleep(0.05)


if __name__ == "__main__":
    tokenizer, scorer, *others = TOY_PIPELINE.services
    pipeline.PIPELINE = replace(TOY_PIPELINE, services=(tokenizer, replace(scorer, step=SlowScorer), *others))
    sys.argv.insert(1, "run")
    main()
