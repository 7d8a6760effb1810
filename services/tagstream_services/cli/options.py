"""What several commands share: their options, and printing users' text."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import MISSING, fields
from datetime import UTC
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from tagstream.errors import InvalidInput, InvalidSetting
from tagstream.events import DEFAULT_SITE, check_site
from tagstream.messages_pb2 import TextSettings
from tagstream.readers import DateParser, ReadOptions
from tagstream.stores.base import Store
from tagstream.text.settings import CHOICES, DEFAULT_TEXT_SETTINGS, NO_ENCODER
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.runtime.deployment import DEFAULT_STATE, Deployment, GroupedDeployment
from tagstream_services.runtime.kafka.settings import KafkaSettings

if TYPE_CHECKING:
    from tagstream_services.runtime.steps import Pipeline

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def setting(flag: str, *names: str, **options: Any) -> Decorator:
    """An option that is also a TAGSTREAM_* variable."""
    return click.option(
        flag, *names, envvar="TAGSTREAM_" + flag.removeprefix("--").upper().replace("-", "_"), **options
    )


def bundle(name: str, build: Callable[..., Any], options: dict[str, Decorator]) -> Decorator:
    """Give a command the one argument `name`, built from several options."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**given: Any) -> Any:
            built = build(**{option: given.pop(option) for option in options})
            return command(**given, **{name: built})

        for option in reversed(options.values()):
            option(bundled)
        return bundled

    return decorate


class _TupleOption(click.Option):
    """Its value is a string, or a tuple if the flag is given different ones.

    With `multiple`, click would split the variable's value at spaces, which a column's name may have.
    """

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        parser.add_option(obj=self, opts=self.opts, dest=self.name, action="append")

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        if not isinstance(value, list):
            return super().type_cast_value(ctx, value)
        given = tuple(dict.fromkeys(value))
        return given if len(given) > 1 else given[0]


def from_fields(settings: type, **flags: str) -> dict[str, Decorator]:
    """An option for each field of a dataclass, named after it unless `flags` says otherwise."""
    return {
        field.name: setting(
            flags.get(field.name, "--" + field.name.replace("_", "-")),
            field.name,
            cls=_TupleOption if field.metadata.get("repeats_as_tuple") else click.Option,
            type=click.Choice(choices)
            if (choices := field.metadata.get("choices"))
            else (*get_args(field.type), field.type)[0],
            default=None if field.default is MISSING else field.default,
            is_flag=field.type is bool or None,
            show_default=True,
            help=field.metadata["help"],
        )
        for field in fields(settings)
    }


def typed_options() -> set[str]:
    """The names of those that come from the command line, and not from a variable or a default."""
    context = click.get_current_context()
    return {name for name in context.params if context.get_parameter_source(name) is ParameterSource.COMMANDLINE}


def _whole_deployment(
    state: Path | None, redis: str | None, redis_password: str | None, groups_file: Path | None, **kafka: Any
) -> Deployment | GroupedDeployment:
    """A flag for one runtime overrides the other's variables, and --groups-file overrides that of --redis."""
    typed = typed_options() & {"state", "servers", "redis", "groups_file"}
    # With --from-kafka, the groups file may be there only to name the topics to read.
    if typed == {"state"} or (
        typed == {"state", "groups_file"} and click.get_current_context().params.get("from_kafka")
    ):
        return Deployment(state)
    if typed and "state" not in typed:
        state = None
    settings = KafkaSettings(**kafka) if kafka["servers"] else None
    if not groups_file:
        return Deployment(state, settings, redis, redis_password)
    if "groups_file" in typed and "redis" not in typed:
        redis = None
    return GroupedDeployment.read(groups_file, state, settings, redis, redis_password)


def _site_deployment(*, read_only: bool = False, **given: Any) -> Deployment:
    if isinstance(whole := _whole_deployment(**given), Deployment):
        return whole
    found = whole.for_site(name := click.get_current_context().params["site"])
    found.check_site(name, writing=not read_only)
    return found


def _group_deployment(group: str | None, **given: Any) -> Deployment:
    if isinstance(whole := _whole_deployment(**given), Deployment):
        if group:
            raise InvalidSetting("--group needs --groups-file")
        return whole
    groups = whole.file.current()
    if not group:
        raise InvalidSetting(f"with --groups-file this needs --group: one of {', '.join(groups.groups)}")
    return whole.for_group(groups.named(group))


def _all_groups(**given: Any) -> GroupedDeployment:
    if isinstance(whole := _whole_deployment(**given), Deployment):
        raise InvalidSetting("this needs --groups-file and --kafka")
    return whole


def pipeline() -> "Pipeline":
    """Imported only by the commands that run it, since its steps take a second to import."""
    from tagstream_services.pipeline import PIPELINE

    return PIPELINE


def printable(text: str) -> str:
    r"""The text with its control characters spelled out, so that none of them can drive the terminal.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def parse_time(flag: str, text: str | None, date_order: str | None = None) -> int | None:
    """In milliseconds."""
    if text is None:
        return None
    try:
        moment = DateParser(date_order, ()).parse(text)
    except InvalidInput as error:
        raise InvalidSetting(f"{flag}: {error}") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _check_encoder(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name == "":
        raise InvalidSetting(f"--encoder is empty: give a model's name, a folder, or {NO_ENCODER}")
    if name and not name.isprintable():
        raise InvalidSetting(f"--encoder must be printable UTF-8 text, not {printable(name[:80])}")
    return name


site = setting(
    "--site", default=DEFAULT_SITE, show_default=True, callback=lambda _, __, name: check_site(name), help="The site."
)
_DEPLOYMENT = {
    "state": setting(
        "--state", type=click.Path(path_type=Path), help=f"The embedded runtime's folder. [default: {DEFAULT_STATE}]"
    ),
    "redis": setting("--redis", metavar="URL", help="Redis, as redis://HOST:PORT/0. Goes with --kafka."),
    "redis_password": setting("--redis-password", help="Password for Redis."),
    "groups_file": setting(
        "--groups-file",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Which group each site is in. Goes with --kafka, in place of --redis and --topic-prefix.",
    ),
} | from_fields(KafkaSettings, servers="--kafka")
deployment = bundle("deployment", _site_deployment, _DEPLOYMENT)  # for a command with a `site`
read_only_deployment = bundle("deployment", partial(_site_deployment, read_only=True), _DEPLOYMENT)
group_deployment = bundle(
    "deployment", _group_deployment, _DEPLOYMENT | {"group": setting("--group", help="The group, with --groups-file.")}
)
all_groups = bundle("groups", _all_groups, _DEPLOYMENT)
gateway = bundle("gateway", GatewaySettings, from_fields(GatewaySettings))
reading = bundle("reading", ReadOptions, from_fields(ReadOptions))
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
text_settings = bundle(
    "text_settings",
    TextSettings,
    {
        name: setting(
            "--" + name.replace("_", "-"),
            type=click.Choice(choices),
            help=f"{purpose} [for a new site: {getattr(DEFAULT_TEXT_SETTINGS, name)}]",
        )
        for name, (purpose, choices) in CHOICES.items()
    }
    | {
        "encoder": setting(
            "--encoder",
            metavar="NAME",
            callback=_check_encoder,
            help="A sentence encoder: a model's name on the Hugging Face Hub, or its folder."
            f" It needs the extra `tagstream[encoder]`. [for a new site: {NO_ENCODER}]",
        )
    },
)


def site_and_store(*, create: bool = False, read_only: bool = False) -> Decorator:
    """Give a command its `site`, and the deployment's `store`, which stays open until the command ends.

    Only a `read_only` command runs while the site moves to another group.
    """

    def open_store(**given: Any) -> Store:
        store = _site_deployment(read_only=read_only, **given).open_store(create=create)
        return click.get_current_context().with_resource(closing(store))

    return lambda command: site(bundle("store", open_store, _DEPLOYMENT)(command))
