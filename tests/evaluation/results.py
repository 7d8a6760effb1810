"""Made-up results."""

import random

from tagstream.evaluation.full_scorecard import FullScorecard
from tagstream.messages_pb2 import Event, Result, Suggestion, Tags

TAGS = [f"tag{number}" for number in range(40)]


def result(tags, suggested=(), *, id="1", text="A post", held_out=True):
    """`suggested` maps tags to confidences, best first."""
    return Result(
        event=Event(id=id, text=text, tags=None if tags is None else Tags(names=tags)),
        suggestions=[Suggestion(tag=tag, confidence=p, selected=p >= 0.4) for tag, p in dict(suggested).items()],
        held_out=held_out,
    )


def random_results(count, seed=0):
    """Up to five suggestions a post, right about as often as they say, among tags of uneven frequency."""
    chance = random.Random(seed)
    weights = [1 / rank for rank in range(1, len(TAGS) + 1)]
    for number in range(count):
        offered = dict.fromkeys(chance.choices(TAGS, weights, k=chance.randint(0, 5)))
        suggested = dict(zip(offered, sorted((chance.random() for _ in offered), reverse=True), strict=True))
        tags = [tag for tag, p in suggested.items() if chance.random() < p] + chance.choices(TAGS[:30])
        yield result(tags, suggested, id=str(number), text=f"Post {number}")


def figures_of(results):
    scorecard = FullScorecard()
    scorecard.add(results)
    return scorecard.figures()
