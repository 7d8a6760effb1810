"""Everything that the page shows of a site."""

import time
from functools import lru_cache
from typing import Any

from tagstream.errors import TagstreamError
from tagstream.evaluation.scorecard import ratio
from tagstream_services.dashboard import charts, tags
from tagstream_services.dashboard.broker import BrokerWatch
from tagstream_services.dashboard.stages import Stage, embedded_stages
from tagstream_services.dashboard.timeline import Timeline, quality
from tagstream_services.dashboard.words import Vocabulary
from tagstream_services.gateway.state import Gateway
from tagstream_services.kafka.runtime import KafkaRuntime
from tagstream_services.live import feed, tallies
from tagstream_services.models import serving
from tagstream_services.replica import Replica

_CHART_SECONDS = 5
_LETTERS = 20
_VOCABULARIES = 4  # the sites whose recent terms are kept in memory


class Board:
    """Safe across threads. It does no work while nobody looks, and keeps little for a site that the store lacks."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._store, runtime = gateway, gateway.store, gateway.runtime
        self._broker = BrokerWatch(runtime.settings) if isinstance(runtime, KafkaRuntime) else None
        self._vocabulary = lru_cache(_VOCABULARIES)(lambda model: Vocabulary(self._store, model))
        self._charts = lru_cache(32)(self._draw)

    def overview(self, site: str) -> dict[str, Any]:
        """What comes from the store is missing while that is away, and the same goes for Kafka: see `away`."""
        follower, away = self._gateway.follower, []
        stages: list[Stage] = []
        view: dict[str, Any] = {"site": site, "time": time.time(), "runtime": "kafka" if self._broker else "embedded"}
        view["sites"] = [] if follower.keys_required else list(follower.keys)
        try:
            timeline = Timeline.read(self._store, site, "10m")
            view |= self._stored(site) | {"rate": timeline.rate(), "latency": timeline.latency()}
            stages = embedded_stages(timeline, self._gateway.writer.waiting)
        except TagstreamError:  # the gateway's log has the cause, which names hosts and paths
            away.append("Redis" if self._broker else "The state folder")
        if self._broker:
            seen = self._broker.look()
            stages, away = seen.stages, away + ["Kafka"] * seen.away
            # A letter whose key names no site could be anybody's.
            letters = [one for one in seen.letters if one.site == site or not (one.site or follower.keys_required)]
            view["dead_letters"] = [letter._asdict() for letter in letters[:_LETTERS]]
        return view | {"stages": stages, "away": away}

    def charts(self, site: str, span: str) -> dict[str, Any]:
        return self._charts(site, span, int(time.time() // _CHART_SECONDS))

    def tag(self, site: str, name: str) -> dict[str, Any]:
        model = serving(self._store, site)
        (tally,) = tallies.read(self._store, site, [tallies.of_tag(name)])
        use = tags.use_of(self._replica(model), name)
        return use | {
            "selected": round(tally["selected"]),
            "precision": ratio(tally["kept"], tally["selected"]),
            "chosen": round(tally["chosen"]),
            "recall": ratio(tally["found"], tally["chosen"]),
            "words": self._vocabulary(model).strongest(name) if use["posts"] else [],
        }

    def _stored(self, site: str) -> dict[str, Any]:
        size = self._store.size(model := serving(self._store, site))
        recent, shown = tallies.read(self._store, site, [tallies.RECENT, tallies.SHOWN])
        kept = shown if shown["selected"] else recent
        return {
            "posts": size.posts,
            "tags": size.tags,
            "quality": quality(recent),
            "kept": {"share": ratio(kept["kept"], kept["selected"]), "shown": kept is shown},
            "feed": feed.read(self._store, site),
            "trends": tags.trends(self._replica(model)),
        }

    def _replica(self, model: str) -> Replica | None:
        """The gateway's own copy, once it has one. Asking does not make one."""
        return self._gateway.runtime.replicas.get(model)

    def _draw(self, site: str, span: str, _period: int) -> dict[str, Any]:
        return charts.draw(Timeline.read(self._store, site, span))
