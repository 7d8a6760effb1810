"""A Redis master and its replica, each behind a link that can be cut, and the sentinels that watch them."""

import re
from contextlib import ExitStack
from pathlib import Path

import redis

from deploy.local import RedisServer, programs
from deploy.local.process import HOST
from tests.chaos.links import Link
from tests.kafka.pipeline import eventually

MASTER, USER = "tags", "restricted"


def _documented_rule():
    manual = (Path(__file__).parents[2] / "docs/reference/storage.md").read_text("utf-8")
    return re.search(r"ACL SETUSER tagstream on >PASSWORD (.+)", manual)[1]


class SentinelServer(RedisServer):
    def __init__(self, folder, directives):
        super().__init__(folder)
        self._directives = [f"bind {HOST}", f"port {self.port}", *directives]

    def _prepare(self):
        (file := self.folder / "sentinel.conf").write_text("\n".join(self._directives) + "\n")
        return [programs.redis_server(), file, "--sentinel"]

    def _is_ready(self):
        return "+monitor" in self._output()


class ReplicatedRedis(ExitStack):
    """Stands in for a `RedisServer`, whose `kill` and `start` here act on both servers, so that no failover helps.

    Its `url` signs in as the restricted user that the manual describes.
    """

    def __init__(self, folder, *, sentinels=3, down_after=3):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.servers = [RedisServer(folder / f"redis-{n}", config={"repl-diskless-sync-delay": "0"}) for n in (1, 2)]
        self.links = {server: Link(server.port) for server in self.servers}
        (users := folder / "redis-users.acl").write_text(f"user {USER} on >{USER} {_documented_rule()}\n")
        for server, link in self.links.items():
            server.config |= {"replica-announce-port": str(link.port), "aclfile": str(users)}
        directives = [
            f"sentinel monitor {MASTER} {HOST} {self.links[self.servers[0]].port} {sentinels // 2 + 1}",
            f"sentinel down-after-milliseconds {MASTER} {1000 * down_after}",
            f"sentinel failover-timeout {MASTER} 5000",
        ]
        self.sentinels = [SentinelServer(folder / f"sentinel-{n + 1}", directives) for n in range(sentinels)]
        hosts = ",".join(f"{HOST}:{sentinel.port}" for sentinel in self.sentinels)
        self.url = f"redis+sentinel://{USER}:{USER}@{hosts}/{MASTER}"

    def __enter__(self):
        with ExitStack() as stack:
            for server, link in self.links.items():
                stack.enter_context(link)
                stack.callback(server.kill)
            self._start(*self.servers)
            for sentinel in self.sentinels:
                stack.enter_context(sentinel)
            self.await_replica()
            self.push(stack.pop_all())
        return self

    @property
    def master(self):
        with redis.Redis.from_url(self.sentinels[0].url) as client:
            port = client.sentinel_master(MASTER)["port"]
        return next(server for server, link in self.links.items() if link.port == port)

    @property
    def folder(self):
        return self.master.folder

    def other_than(self, server):
        return self.servers[server is self.servers[0]]

    def kill(self):
        for server in (self.other_than(master := self.master), master):
            server.kill()

    def start(self):
        self._start(master := self.master, self.other_than(master))

    def start_replica(self, replica):
        replica.config["replicaof"] = f"{HOST} {self.links[self.other_than(replica)].port}"
        replica.start()

    def isolate(self, server):
        """Cut it off from its replica and the sentinels, but not from the clients that are connected."""
        with redis.Redis.from_url(server.url) as client:
            clients = [one for one in client.client_list() if one["flags"] == "N" and "sentinel" not in one["name"]]
        self.links[server].cut(spared={int(one["addr"].rpartition(":")[2]) for one in clients})

    def await_replica(self):
        """Until the replica follows the master, and every sentinel could promote it."""

        def is_ready(sentinel):
            with redis.Redis.from_url(sentinel.url) as client:
                master, replicas = client.sentinel_master(MASTER), client.sentinel_slaves(MASTER)
            seen = [(one["flags"], one["master-link-status"]) for one in replicas]
            return (master["flags"], master["num-other-sentinels"], seen) == ("master", others, [("slave", "ok")])

        others = len(self.sentinels) - 1
        eventually(lambda: all(map(is_ready, self.sentinels)), 120)

    def _start(self, master, replica):
        master.config.pop("replicaof", None)
        master.start()
        self.start_replica(replica)
        with redis.Redis.from_url(replica.url) as client:
            eventually(lambda: client.info("replication")["master_link_status"] == "up")
