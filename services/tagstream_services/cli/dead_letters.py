"""`tagstream dead-letters`: the records that the services on Kafka have set aside."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click
import orjson

from tagstream.errors import InvalidInput, InvalidSetting
from tagstream.messages_pb2 import DeadLetter
from tagstream_services.cli import options
from tagstream_services.cli.options import printable
from tagstream_services.runtime.deployment import Deployment

if TYPE_CHECKING:
    from tagstream_services.runtime.kafka.cluster import Cluster

_KEY_BYTES = 1200  # enough for any site and post id

service = click.option("--service", help="Only those that this service set aside.")
since = click.option("--since", metavar="TIME", help="Only those from this date or time on; UTC without a zone.")


@click.group("dead-letters")
def dead_letters() -> None:
    """List the records that the services on Kafka could not use, and send them again."""


@dead_letters.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON line for each.")
@service
@since
@options.group_deployment
def list_letters(as_json: bool, service: str | None, since: str | None, deployment: Deployment) -> None:
    """Show each one's id, time, service, key and reason, for all sites, oldest first."""
    cluster = _cluster(deployment)
    letters = _read(cluster, service, since)
    for letter in letters:
        shown = {
            "id": _id(cluster, letter),
            "time": datetime.fromtimestamp(letter.time_ms / 1000, UTC).isoformat(timespec="seconds"),
            "service": letter.service,
            "key": letter.key[:_KEY_BYTES].decode(errors="backslashreplace"),
            "reason": letter.reason,
        }
        click.echo(orjson.dumps(shown) if as_json else printable("  ".join(cell or "-" for cell in shown.values())))
    if not letters:
        click.echo("There are no such dead letters." if service or since else "There are no dead letters.", err=True)


@dead_letters.command()
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="All that `list` shows with the same --service and --since.")
@service
@since
@options.group_deployment
def resend(
    ids: tuple[str, ...], everything: bool, service: str | None, since: str | None, deployment: Deployment
) -> None:
    """Put the records with these IDS back on their topics. They stay in the list.

    One that returns to `posts` is a new event: without a version, it overrides later edits of its post.
    """
    from tagstream_services.runtime.kafka.dead_letters import resend_dead_letters

    if bool(ids) == everything:
        raise InvalidInput("give either ids from `tagstream dead-letters list`, or --all")
    cluster = _cluster(deployment)
    # By id, since the decider and the learner can both have set aside the same record.
    letters = {_id(cluster, letter): letter for letter in _read(cluster, service, since)}
    if unknown := [given for given in ids if given not in letters]:
        raise InvalidInput(f"there is no dead letter {unknown[0][:80]!r}, so nothing was sent")
    chosen = [letter for letter_id, letter in letters.items() if everything or letter_id in ids]
    sent = resend_dead_letters(cluster, chosen)
    click.echo(f"Sent again: {sent:,}.", err=True)
    if sent < len(chosen):
        raise InvalidInput(f"too large for any service, and so left out: {len(chosen) - sent:,}")


def _cluster(deployment: Deployment) -> "Cluster":
    refusal = "dead letters need --kafka and --redis: the embedded runtime refuses bad input at once"
    return deployment.cluster(options.pipeline(), refusal)


def _read(cluster: "Cluster", service: str | None, since: str | None) -> list[DeadLetter]:
    from tagstream_services.runtime.kafka.dead_letters import read_dead_letters

    names = [known.name for known in cluster.pipeline.services]
    if service and service not in names:
        raise InvalidSetting(f"--service must be one of {', '.join(names)}")
    first_ms = options.parse_time("--since", since) or 0
    letters = read_dead_letters(cluster)
    return [letter for letter in letters if letter.time_ms >= first_ms and (not service or letter.service == service)]


def _id(cluster: "Cluster", letter: DeadLetter) -> str:
    """Where the record was, as in `posts:0:17`."""
    return f"{letter.topic.removeprefix(cluster.settings.topic(''))}:{letter.partition}:{letter.offset}"
