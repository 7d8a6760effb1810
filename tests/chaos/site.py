"""The sites' side: a client that sends again until it is acknowledged, and a webhook that can misbehave."""

import asyncio
import socket
import threading
import time
from dataclasses import replace
from datetime import datetime
from itertools import count, groupby
from operator import attrgetter

import httpx
import orjson
from aiohttp import web
from standardwebhooks import Webhook

from deploy.local.process import HOST
from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Event, Tags
from tagstream_services.runtime.kafka.clients import OutgoingRecord, record_key
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.producer import Producer
from tests.chaos.cluster import TIMEOUT
from tests.publisher.receiver import SECRET

ON_KAFKA = "travel"  # this site writes to the topic itself, and the others call the gateway
CODECS = ("gzip", "snappy", "lz4", "zstd")  # which it uses in turn


class Client:
    def __init__(self, pipeline, gateways, keys, history):
        self._pipeline, self._gateways, self._keys, self._history = pipeline, gateways, keys, history
        self._http, self._turns = httpx.Client(timeout=15, trust_env=False), count()
        self._producers = [_producer(pipeline.cluster, codec) for codec in CODECS] if pipeline else []
        self._batches = count()

    def send(self, events):
        """Return once each is acknowledged or refused. A site's events keep their order."""
        for site, group in groupby(sorted(events, key=attrgetter("site")), attrgetter("site")):
            some, deadline = list(group), time.monotonic() + TIMEOUT
            attempt = self._produce if self._pipeline and site == ON_KAFKA else self._post
            while (outcomes := attempt(site, some)) is None:
                assert time.monotonic() < deadline, f"no event was taken for {TIMEOUT} s"
                time.sleep(0.1)
            for event, outcome in zip(some, outcomes, strict=True):
                self._history.add("refused" if "reason" in outcome else "acknowledged", **event._asdict(), **outcome)

    def is_suggested_for(self, site):
        """By every gateway, which loads the site on this first use and follows it from then on."""
        request = {"json": {"text": "a probe"}, "headers": {"Authorization": f"Bearer {self._keys[site]}"}}
        try:
            return all(
                self._http.post(f"{url}/v1/sites/{site}/suggest", **request).is_success for url in self._gateways
            )
        except httpx.TransportError:
            return False

    def close(self):
        for client in self._http, *self._producers:
            client.close()

    def _post(self, site, events):
        gateway = self._gateways[next(self._turns) % len(self._gateways)]
        try:
            response = self._http.post(
                f"{gateway}/v1/sites/{site}/posts",
                content=b"\n".join(orjson.dumps(event.post) for event in events),
                headers={"Authorization": f"Bearer {self._keys[site]}"},
            )
        except httpx.TransportError:
            return None
        if response.status_code != 202:
            self._history.add("status", site=site, status=response.status_code)
            return None
        refused = {line["line"]: {"reason": line["detail"]} for line in response.json()["refused"]}
        return [refused.get(line, {}) for line in range(1, len(events) + 1)]

    def _produce(self, site, events):
        topic, records = self._pipeline.settings.topic("posts"), []
        for serial, sort, _, post in events:
            event = Event(
                site=site, created_at_ms=1000 * serial, tags=Tags(names=post["tags"]) if "tags" in post else None
            )
            event.MergeFrom(Event(**{name: post.get(name) for name in ("id", "text", "version", "deleted")}))
            junk = sort == "malformed" and serial % 2
            value = b"\xff" * 9 if junk else event.SerializeToString()
            records.append(OutgoingRecord(topic, None, record_key(event), value))
        try:
            locations = self._producers[next(self._batches) % len(CODECS)].send_records(records)
        except Unavailable:
            return None
        return [{"location": list(location)} for location in locations]


def _producer(cluster, codec):
    """With the gateway's short timeout. It lingers, since a batch of one record is seldom worth compressing."""
    settings = replace(cluster.settings, kafka_option=f"compression.type={codec},linger.ms=20")
    return Producer(Cluster(settings, cluster.pipeline))


class WebhookReceiver:
    """Every site's webhook. `delay` and `status` say how it answers, and `calls` counts the requests."""

    def __init__(self, history):
        self._history, self._signatures = history, Webhook(SECRET)
        self.delay, self.status, self.calls, self.taken = 0.0, 200, 0, set()
        self._socket = _bound(0)
        self._port = self._socket.getsockname()[1]
        self.url = f"http://{HOST}:{self._port}/hook"
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.up()
        return self

    def __exit__(self, *_):
        self.down()
        self._socket.close()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def up(self):
        async def listen():
            self._runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=0.1)
            await self._runner.setup()
            await web.SockSite(self._runner, self._socket).start()

        asyncio.run_coroutine_threadsafe(listen(), self._loop).result()

    def down(self):
        """Hang up and refuse connections, but keep the port."""
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._socket.close()
        self._socket = _bound(self._port)

    async def _answer(self, request):
        body, status = self._signatures.verify(await request.read(), dict(request.headers)), self.status
        self.calls += 1
        if status == 200:
            data = body["data"]
            self._history.add(
                "call",
                site=data["site"],
                id=data["id"],
                version=data["version"],
                deleted=body["type"] == "suggestions.deleted",
                arrived_ms=round(1000 * datetime.fromisoformat(body["timestamp"]).timestamp()),
                tags=[suggestion["tag"] for suggestion in data["suggestions"]],
            )
            self.taken.add((data["site"], data["id"]))
        await asyncio.sleep(self.delay)
        return web.Response(status=status)


def _bound(port):
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind((HOST, port))
    return bound
