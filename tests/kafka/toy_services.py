"""`tagstream run` with steps that start at once, and that misbehave when a post's text says so."""

import argparse
import time
from collections import defaultdict
from dataclasses import fields

from tagstream.errors import InvalidInput
from tagstream.ledger import entry_for
from tagstream.messages_pb2 import Candidates, Result, TextSettings, Tokens
from tagstream.stores.redis import RedisStore
from tagstream_services.kafka.learning import Learning
from tagstream_services.kafka.records import decoder, intake
from tagstream_services.kafka.services import SERVICES, Service, run_service
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.kafka.stage import Transform


def tokenize(events):
    return [Tokens(event=event, terms=event.text) for event in events]


def entries_by_site(candidates):
    entries = defaultdict(list)
    for one in candidates:
        entries[one.tokens.event.site].append(entry_for(one.tokens))
    return entries


def scorer(settings, store, _):
    def score(tokens):
        store.sites()
        texts = [one.event.text for one in tokens]
        if "poison" in texts:
            raise InvalidInput("cannot be scored")
        if "a secret bug" in texts:
            raise KeyError(texts)
        time.sleep(texts.count("slow") / 1000)
        return [Candidates(tokens=one, features=bytes(2**20 * (one.event.text == "swollen"))) for one in tokens]

    return Transform(decoder(Tokens), score, settings.topic("candidates"))


def decide(candidates):
    return [Result(event=one.tokens.event) for one in candidates]


BUILDERS = {
    "tokenizer": lambda settings, *_: Transform(intake, tokenize, settings.topic("tokens")),
    "scorer": scorer,
    "decider": lambda settings, *_: Transform(decoder(Candidates), decide, settings.topic("suggestions")),
    "learner": lambda settings, store, _: Learning(settings, store, entries_by_site, tokenize),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("--kafka", dest="servers")
    parser.add_argument("--redis")
    parser.add_argument("--metrics-port", type=int)
    for setting in fields(KafkaSettings)[1:]:
        kind = {"partitions": int, "replication": int, "session_timeout": float}.get(setting.name, str)
        parser.add_argument(f"--{setting.name.replace('_', '-')}", type=kind, default=setting.default)
    given = vars(parser.parse_args())
    name, url, port = map(given.pop, ("name", "redis", "metrics_port"))
    SERVICES[name] = Service(SERVICES[name].reads, BUILDERS[name])
    run_service(name, KafkaSettings(**given), RedisStore(url), TextSettings(), "127.0.0.1", port)
