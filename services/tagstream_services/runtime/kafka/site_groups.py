"""The file that spreads sites over groups, each with its own topics, Redis and services.

Every site is listed by name. There is no hash and no default group, so no edit moves a site that it does not name.
"""

import logging
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tagstream.errors import InvalidSetting, Unavailable
from tagstream.events import SITE_PATTERN, check_site
from tagstream_services.runtime.kafka.settings import check_topic_prefix, is_address

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Group:
    name: str
    topic_prefix: str
    redis: str = field(repr=False)
    gateways: tuple[str, ...] = field(compare=False)  # as HOST:PORT; only the proxy needs them


@dataclass(frozen=True)
class SiteGroups:
    """What the file says at one moment."""

    groups: dict[str, Group]
    sites: dict[str, Group]
    moving: dict[str, Group]  # by site, where to. It is in its old group until `sites` says otherwise.

    def named(self, name: str) -> Group:
        if name not in self.groups:
            raise InvalidSetting(f"the groups file has no group {name[:80]!r}, only {', '.join(self.groups)}")
        return self.groups[name]

    def of_site(self, site: str) -> Group:
        if site not in self.sites:
            raise InvalidSetting(f"site {site} is in no group: add it to a group's `sites` in the groups file")
        return self.sites[site]

    def sites_of(self, group: Group) -> list[str]:
        return sorted(site for site, found in self.sites.items() if found == group)


class GroupsFile:
    """Reads the file again whenever it has changed. A bad version is logged, and the last good one stays in use."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._version, self._content = self._stat(), self._read()

    def current(self) -> SiteGroups:
        """Costs one `stat`. Safe across threads."""
        if (version := self._stat()) != self._version:
            try:
                self._content = self._read()
            except InvalidSetting as error:
                log.error("%s; its last good version stays in use", error)
            self._version = version
        return self._content

    def _stat(self) -> object:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def _read(self) -> SiteGroups:
        try:
            return _parse(tomllib.loads(self._path.read_text("utf-8-sig")))
        except (OSError, ValueError, InvalidSetting) as error:
            cause = getattr(error, "strerror", None) or error
            raise InvalidSetting(f"cannot use the groups file {self._path}: {cause}") from None


@dataclass(frozen=True)
class Membership:
    """Which sites a process may serve: those that the file now lists under the topics and Redis that it has opened."""

    file: GroupsFile
    group: Group

    def check(self, site: str, *, writing: bool = False) -> None:
        """Raises `InvalidSetting` if the site is not this group's, and `Unavailable` for a write while it moves."""
        groups = self.file.current()
        if (found := groups.of_site(site)) != self.group:
            if found.name == self.group.name:
                raise InvalidSetting(f"group {found.name} has been given other topics or another Redis: restart this")
            raise InvalidSetting(f"site {site} is in group {found.name}, and this is group {self.group.name}")
        if writing and site in groups.moving:
            raise Unavailable(
                f"site {site} is moving to group {groups.moving[site].name}, and takes no changes until it is there"
            )


def _parse(content: dict[str, Any]) -> SiteGroups:
    _check_keys(content, "the file", {"groups", "moving"})
    found = SiteGroups({}, {}, {})
    for name, table in _table(content.get("groups", {}), "`groups`").items():
        group = _parse_group(name, table)
        for other in found.groups.values():
            for key in ("topic_prefix", "redis"):
                if getattr(other, key) == getattr(group, key):
                    raise InvalidSetting(f"groups {other.name} and {name} have the same `{key}`")
        found.groups[name] = group
        for site in _strings(table, name, "sites"):
            if (other := found.sites.setdefault(check_site(site), group)) is not group:
                raise InvalidSetting(f"site {site} is in both group {other.name} and group {name}")
    if not found.groups:
        raise InvalidSetting("it has no table [groups.NAME]")
    for site, name in _table(content.get("moving", {}), "`moving`").items():
        if not isinstance(name, str):
            raise InvalidSetting('each line of [moving] must be "SITE" = "GROUP"')
        if found.of_site(check_site(site)) == found.named(name):
            raise InvalidSetting(f"site {site} is in group {name} already: remove it from [moving]")
        found.moving[site] = found.named(name)
    return found


def _parse_group(name: str, table: Any) -> Group:
    if not re.fullmatch(SITE_PATTERN, name):
        raise InvalidSetting(f"the group's name {name[:80]!r} must be 1 to 64 letters, digits, '.', '_' or '-'")
    _check_keys(_table(table, f"group {name}"), f"group {name}", {"topic_prefix", "redis", "gateways", "sites"})
    for key in ("topic_prefix", "redis"):
        if not (isinstance(table.get(key), str) and table[key]):
            raise InvalidSetting(f"group {name} needs `{key}`, as a string")
    check_topic_prefix(table["topic_prefix"])
    if not all(map(is_address, gateways := _strings(table, name, "gateways"))):
        raise InvalidSetting(f"each gateway of group {name} must be given as HOST:PORT")
    return Group(name, table["topic_prefix"], table["redis"], tuple(gateways))


def _table(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidSetting(f"{what} must be a table")
    return value


def _strings(table: dict[str, Any], group: str, key: str) -> list[str]:
    if not (isinstance(value := table.get(key, []), list) and all(isinstance(item, str) for item in value)):
        raise InvalidSetting(f"`{key}` of group {group} must be a list of strings")
    return value


def _check_keys(table: dict[str, Any], what: str, known: set[str]) -> None:
    if unknown := sorted(table.keys() - known):
        raise InvalidSetting(f"{what} has the key {unknown[0][:80]!r}, and takes only {', '.join(sorted(known))}")
