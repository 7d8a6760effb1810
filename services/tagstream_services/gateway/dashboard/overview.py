"""Everything that the page shows of a site."""

import time
from functools import lru_cache, partial
from typing import Any

from tagstream.errors import DamagedState, TagstreamError
from tagstream.evaluation.scorecard import ratio
from tagstream.stores.base import attributed_to
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.connectors.records import describe_connector
from tagstream_services.gateway.dashboard.charts import draw_charts
from tagstream_services.gateway.dashboard.tags import RecentWords, tag_trends
from tagstream_services.gateway.state import Gateway
from tagstream_services.monitoring import counters
from tagstream_services.monitoring.counters import Timeline
from tagstream_services.monitoring.feed import read_feed
from tagstream_services.operations.status import site_damage
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.policy import site_policy
from tagstream_services.sites.settings import text_settings

_CHART_SECONDS = 5
_DEAD_LETTERS = 20
_MODELS_WITH_WORDS = 4  # whose recent terms are kept in memory


class Dashboard:
    """Safe across threads. It does no work while nobody looks, and keeps little for a site that the store lacks."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._store = gateway, gateway.store
        self._replicas = gateway.runtime.context.replicas.loaded  # looking one up here does not load it
        self._recent_words = lru_cache(_MODELS_WITH_WORDS)(partial(RecentWords, self._store))
        self._charts = lru_cache(32)(lambda site, span, _period: draw_charts(Timeline(self._store, site, span)))

    def overview(self, site: str) -> dict[str, Any]:
        """What comes from the store or the broker is missing while that is down, and `unreachable` then names it."""
        gateway, timeline, unreachable, damaged = self._gateway, None, [], site in self._gateway.in_trouble
        gateway.load(site)  # the tags' trends come from its model
        view: dict[str, Any] = {"site": site, "time": time.time(), "runtime": gateway.runtime.name}
        view["sites"] = [] if gateway.keys_required else list(gateway.keys)
        try:
            with attributed_to(site):
                timeline = Timeline(self._store, site, "10m")
                view |= self._stored(site) | {"rate": timeline.rate(), "latency": timeline.latency()}
                damaged |= site_damage(self._store, site) is not None
        except DamagedState:
            damaged = True
        except TagstreamError:  # the gateway's log has the cause, which names hosts and paths
            unreachable.append(self._store.label)
        activity = gateway.runtime.activity(timeline, gateway.writes.unsent)
        if activity.dead_letters is not None:
            # A letter whose key names no site could be anybody's.
            ours = [one for one in activity.dead_letters if one.site == site or not (one.site or gateway.keys_required)]
            view["dead_letters"] = [letter._asdict() for letter in ours[:_DEAD_LETTERS]]
        trouble = damaged or site in activity.held_sites
        unreachable += activity.unreachable
        return view | {"services": activity.services, "unreachable": unreachable, "trouble": trouble}

    def charts(self, site: str, span: str) -> dict[str, str | None]:
        return self._charts(site, span, int(time.time() // _CHART_SECONDS))

    def tag(self, site: str, name: str) -> dict[str, Any]:
        """The figures of the tag that `name` stands for, joined with those of all its aliases.

        `posts` is None until this process has loaded the site.
        """
        self._gateway.load(site)
        model, policy = serving_model(self._store, site), site_policy(self._store, site)
        language = (text_settings(self._store, model) or DEFAULT_TEXT_SETTINGS).language
        spelling, key = policy.resolved(name), policy.resolved_key(name)
        aliases = sorted(alias for alias, target in policy.targets.items() if policy.key(target) == key)
        posts = None if self._store.size(model).posts else 0
        if replica := self._replicas.get(model):
            with replica.lock:
                spelling, posts = replica.model.tag_use(spelling)
        slots = [counters.tag_slot(each, language) for each in (key, *aliases)]
        counts = counters.summed(counters.read_counts(self._store, site, slots))
        words = self._recent_words(model, language) if posts else None
        return {
            "tag": spelling,
            "aliases": aliases,
            "posts": posts,
            "selected": round(counts["selected"]),
            "precision": ratio(counts["kept"], counts["selected"]),
            "chosen": round(counts["chosen"]),
            "recall": ratio(counts["found"], counts["chosen"]),
            "words": words.strongest(key, *aliases) if words else [],
            "words_window": words.posts if words else 0,
        }

    def _stored(self, site: str) -> dict[str, Any]:
        size = self._store.size(model := serving_model(self._store, site))
        (ours,) = counters.read_counts(self._store, site, [counters.MACHINE_TAGS])
        return self._quality(site) | {
            "posts": size.posts,
            "tags": size.tags,
            "applied": {name: max(0, ours[name]) for name in ("kept", "removed", "waiting")},
            "connector": describe_connector(self._store, site),
            "feed": read_feed(self._store, site),
            "trends": tag_trends(self._replicas.get(model)),
        }

    def _quality(self, site: str) -> dict[str, Any]:
        """Each figure is of the latest posts, and has that of all posts as `overall`."""
        tests, shown = counters.read_counts(self._store, site, [counters.TESTS, counters.SHOWN])
        latest_tests = counters.read_latest(self._store, site, counters.TESTS)
        is_shown = bool(shown["selected"])
        posts = counters.read_latest(self._store, site, counters.SHOWN) if is_shown else latest_tests
        latest, overall = counters.outcome_counts(posts), shown if is_shown else tests
        return {
            "quality": counters.accuracy(counters.outcome_counts(latest_tests)) | {"overall": counters.accuracy(tests)},
            "kept": {
                "shown": is_shown,
                "posts": len(posts),
                "selected": latest["selected"],
                "share": ratio(latest["kept"], latest["selected"]),
                "overall": ratio(overall["kept"], overall["selected"]),
            },
        }
