"""One Redis server, with its append-only file on."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from deploy.local import programs
from deploy.local.process import HOST, Server, free_port

# Redis searches a hash from its start until it has this many fields, and by default that is 512: most centroids.
_CONFIG = {"appendonly": "yes", "save": "", "hash-max-listpack-entries": "64"}


class RedisServer(Server):
    """`config` adds or replaces directives, such as `{"requirepass": "secret"}`, and is read at each start."""

    def __init__(self, folder: Path, *, port: int | None = None, config: Mapping[str, str] | None = None) -> None:
        self.port = port or free_port()
        self.config = {"bind": HOST, "port": str(self.port), **_CONFIG, **(config or {})}
        super().__init__("redis", folder, [self.port])

    @property
    def url(self) -> str:
        """Database 0, with the password if one is set."""
        password = self.config.get("requirepass")
        credentials = f":{quote(password, safe='')}@" if password else ""
        return f"redis://{credentials}{HOST}:{self.port}/0"

    def _prepare(self) -> list[str | Path]:
        options = [part for name, value in self.config.items() for part in (f"--{name}", value)]
        return [programs.redis_server(), *options]

    def _is_ready(self) -> bool:
        return "Ready to accept connections" in self._output()
