"""The flags that say which history is replayed, and how fast."""

import math
from dataclasses import fields
from datetime import UTC

import click

from tagstream.errors import InvalidInput
from tagstream.events import check_site
from tagstream.readers import DateParser
from tagstream_services.cli import options
from tagstream_services.cli.sources import TopicSource
from tagstream_services.control.timing import Window
from tagstream_services.deployment import Deployment
from tagstream_services.kafka.settings import KafkaSettings


def _check_speed(_: click.Context, __: click.Parameter, speed: float | None) -> float | None:
    if speed is not None and not 0 < speed < math.inf:
        raise click.BadParameter("it must be a number above 0")
    return speed


since = options.setting("--since", metavar="TIME", help="Only posts from this date or time on; UTC without a zone.")
until = options.setting("--until", metavar="TIME", help="Only posts before this date or time.")
speed = options.setting(
    "--speed", type=float, callback=_check_speed, help="A multiple of the original pace. [default: as fast as possible]"
)
from_kafka = options.setting("--from-kafka", metavar="HOST:PORT", help="Read Kafka's posts topic in place of a FILE.")
from_site = options.setting("--from-site", help="Whose posts to read there. [default: the same as --site]")


def window(since: str | None, until: str | None, date_order: str | None) -> Window:
    first, last = _milliseconds("--since", since, date_order), _milliseconds("--until", until, date_order)
    if first is not None and last is not None and first >= last:
        raise InvalidInput("--since must be earlier than --until")
    return Window(first, last)


def _milliseconds(flag: str, text: str | None, date_order: str | None) -> int | None:
    if text is None:
        return None
    try:
        moment = DateParser(date_order, ()).parse(text)
    except InvalidInput as error:
        raise InvalidInput(f"{flag}: {error}") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def topic_source(servers: str, from_site: str, site: str, times: Window, deployment: Deployment) -> TopicSource:
    """The other Kafka flags, such as those for signing in, hold for these brokers too."""
    from tagstream_services.kafka.history import History, same_cluster

    given = click.get_current_context().params
    settings = KafkaSettings(servers, **{field.name: given[field.name] for field in fields(KafkaSettings)[1:]})
    if deployment.kafka and from_site == site and same_cluster(settings, deployment.kafka):
        raise InvalidInput(
            f"this would send site {site} its own past as news, and undo later edits:"
            " name another --site or a --state, or use `tagstream rebuild start`"
        )
    return TopicSource(History(settings, check_site(from_site), times.since, times.until), site)
