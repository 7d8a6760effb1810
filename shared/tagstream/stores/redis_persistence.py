"""Making Redis write its files anew, so that they no longer hold what has been removed."""

import time
from typing import Any

from tagstream.errors import ServerRefused, Unavailable
from tagstream.stores.redis_connection import RedisConnection

_PATIENCE_SECONDS = 300
_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
_STATUS = {"BGREWRITEAOF": "aof_last_bgrewrite_status", "BGSAVE": "rdb_last_bgsave_status"}


def rewrite_files(redis: RedisConnection) -> list[str]:
    """Returns what is left to the operator, since both commands need rights that a restricted user lacks."""
    info, left = redis.call("INFO"), []
    if info.get("aof_enabled") and not _run(redis, "BGREWRITEAOF"):
        left.append("Redis's append-only file still holds the erased text: run BGREWRITEAOF as its administrator.")
    if _may_have_snapshot(redis, info) and not _run(redis, "BGSAVE"):
        left.append("If Redis keeps an RDB file, that still holds the erased text: run BGSAVE as its administrator.")
    if info.get("connected_slaves"):
        left.append("Each replica of Redis has files of its own: run BGREWRITEAOF and BGSAVE there too.")
    return left


def _may_have_snapshot(redis: RedisConnection, info: dict[str, Any]) -> bool:
    """BGSAVE would make one where the operator wants none."""
    if info.get("rdb_saves") or (info.get("rdb_last_load_keys_loaded") and not info.get("aof_enabled")):
        return True
    try:
        setting = redis.call("CONFIG", "GET", "save")
    except ServerRefused:
        return True
    return any(setting.values() if isinstance(setting, dict) else setting[1:])  # by RESP3 and by RESP2


def _run(redis: RedisConnection, command: str) -> bool:
    """Says whether it has written its file."""
    try:
        _wait_until_idle(redis)  # a rewrite that is under way may have started before the erasure
        redis.call(command)
        return bool(_wait_until_idle(redis).get(_STATUS[command]) == "ok")
    except (ServerRefused, Unavailable):
        return False


def _wait_until_idle(redis: RedisConnection) -> dict[str, Any]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        info: dict[str, Any] = redis.call("INFO", "persistence")
        if not any(map(info.get, _BUSY)):
            return info
        time.sleep(0.02)
    raise Unavailable(f"{redis.address} is still writing its files")
