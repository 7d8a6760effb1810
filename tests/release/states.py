"""Writing a state that uses every stored part, and what is seen of it when it is opened again."""

from tagstream.messages_pb2 import Event, Passage, Question, Tags
from tests.release import client
from tests.release.client import QUESTION, SECRET, Receiver, lines, parsed, wait_for
from tests.release.compare import shape
from tests.release.stores import OnKafka
from tests.release.surface import SAMPLE, answer_to

ENGLISH, GERMAN = SITES = "cooking", "kochen"
ORIGIN = "https://forum.example.org"

# Model-written and model-labelled, like the sample.
_GERMAN_POSTS = [
    {"id": str(number), "text": text, "tags": tags.split()}
    for number, (text, tags) in enumerate(
        [
            ("Warum geht mein Hefeteig nicht auf?", "Hefe Teig"),
            ("Wie lange müssen Klöße im Wasser ziehen?", "Klöße"),
            ("Welches Mehl nimmt man für Brötchen?", "Mehl Brot"),
            ("Kann man frische Hefe einfrieren?", "Hefe Einfrieren"),
            ("Warum zerfallen meine Klöße beim Kochen?", "Klöße Kartoffeln"),
            ("Wie wird die Kruste vom Brot knusprig?", "Brot Backen"),
            ("Welche Kartoffeln eignen sich für Salat?", "Kartoffeln"),
            ("Der Teig klebt an den Händen", "Teig Mehl"),
            ("Brot backen ohne Hefe", "Brot Backen Hefe"),
            ("Lassen sich gekochte Kartoffeln einfrieren?", "Kartoffeln Einfrieren"),
            ("Wie lange muss der Teig für Brot ruhen?", "Teig Brot"),
            ("Klöße aus rohen Kartoffeln werden grau", "Klöße Kartoffeln"),
        ]
        * 4,  # enough to train the decider
        1,
    )
]
_TEXTS = {
    ENGLISH: ["Why is my sourdough bread so dense?", "How long should a steak rest?", "Is my cake done?"],
    GERMAN: ["Wo kauft man frische Hefe?", "Warum zerfallen die Klöße?"],
}
_LIVE = {
    ENGLISH: [
        {"id": "delivered", "text": "Can I freeze sourdough bread?", "tags": ["bread", "Freezing"], "version": 1},
        {"id": "waiting", "text": "My steak is tough", "version": 7},
        {"id": "failed", "text": "Why did my cake sink?", "tags": ["cake"]},
        {"id": "wordless/é", "text": "?!", "tags": []},
        {"id": "4", "deleted": True, "version": 5},
    ],
    GERMAN: [{"id": "live", "text": "Süße Brötchen mit Hefe", "tags": ["Brot", "Hefe"]}],
}
# A new post, an edit, a deletion, and a version that is older than the stored deletion.
_LATER = {
    ENGLISH: [
        {"id": "new", "text": "How do I brew kombucha?", "tags": ["kombucha"]},
        {"id": "2", "text": "Why did my loaf collapse?", "tags": ["bread", "yeast"], "version": 1},
        {"id": "3", "deleted": True, "version": 1},
        {"id": "4", "text": "A stale edit", "tags": ["stale"], "version": 4},
    ],
    GERMAN: [{"id": "neu", "text": "Wie lange halten sich die Klöße?", "tags": ["Klöße", "Haltbarkeit"]}],
}


def write(place, recorded):
    """Save a state and its exports. Returns the inputs for `read` and `resume`, which are kept beside them."""
    place.run("configure", "--miss-cost", 3, "--site", ENGLISH)
    place.run("configure", "--language", "de", "--miss-cost", "counts", "--site", GERMAN)
    keys = {
        "secret": place.run("keys", "create", "--site", ENGLISH).strip(),
        "publishable": place.run("keys", "create", "--publishable", "--origin", ORIGIN, "--site", ENGLISH).strip(),
        "revoked": place.run("keys", "create", "--site", ENGLISH).strip(),
        "of the other site": place.run("keys", "create", "--site", GERMAN).strip(),
    }
    place.run("keys", "revoke", keys["revoked"], "--site", ENGLISH)
    posts = {site: [post["id"] for post in live] for site, live in _LIVE.items()}
    given = {"keys": keys, "texts": _TEXTS, "posts": posts, "later": _LATER}

    with Receiver({"waiting": 503, "failed": 410}) as receiver, place.running() as gateway:
        place.run("replay", "-", "--site", ENGLISH, input=lines(SAMPLE[:100]))
        place.run("replay", "-", "--site", GERMAN, input=lines(_GERMAN_POSTS))
        place.run("rebuild", "start", "-", "--word-classes", "all", "--site", GERMAN, input=lines(_GERMAN_POSTS))
        place.run("rebuild", "switch", "--site", GERMAN)
        for site, blocked, alias in (ENGLISH, "baking", ("starter", "sourdough")), (GERMAN, "Mehl", ("Backen", "Brot")):
            place.run("tags", "block", blocked, "--site", site)
            place.run("tags", "alias", *alias, "--site", site)
        place.run("webhook", "set", receiver.url, "--secret", SECRET, "--site", ENGLISH)
        sites = _clients(gateway, keys)
        refused = [post for post in _LIVE[ENGLISH] if post["id"] == "failed"]  # last, as its 410 disables the webhook
        _send(sites, {site: [post for post in live if post not in refused] for site, live in _LIVE.items()})
        sites[ENGLISH]("POST", "/answer", json=QUESTION).raise_for_status()
        if isinstance(place, OnKafka):
            place.send("posts", f"{ENGLISH}/unreadable", b"\xff")
        place.drain()

        def unsettled(failed):
            shown = place.json("webhook", "show", "--site", ENGLISH)
            return None if (shown["waiting"], shown["failed"], bool(shown["error"])) == (1, failed, True) else shown

        wait_for("one delivery to wait", lambda: unsettled(0))
        _send(sites, {ENGLISH: refused})
        place.drain()
        wait_for("another to fail", lambda: unsettled(1))
        if isinstance(place, OnKafka):
            _leave_unread_messages(place)
        gateway.stop()
    for site in SITES:
        place.run("export", recorded / f"{site}.jsonl.gz", "--site", site)
    place.save(recorded)
    return given


def _leave_unread_messages(place):
    """Stop the services from the last to the first, so that each topic has a message that its readers have not seen."""
    readers = {
        "suggestions": ["publisher"],
        "candidates": ["decider", "learner"],
        "tokens": ["scorer"],
        "posts": ["tokenizer", "answerer"],
    }
    for topic, names in readers.items():
        for name in names:
            place.services[name].stop()
        event = Event(site=ENGLISH, id=f"on-{topic}", text=f"Rye bread with {topic}", tags=Tags(names=["bread"]))
        place.send("posts", f"{ENGLISH}/{event.id}", event.SerializeToString())
        if topic != "posts":
            place.drain()
    passages = [Passage(text=text) for text in QUESTION["passages"]]
    question = Question(site=ENGLISH, id="on-questions", question=QUESTION["question"], passages=passages)
    place.send("questions", f"{ENGLISH}/{question.id}", question.SerializeToString())


def model(place, site):
    """What an export holds too."""
    status = place.json("status", "--site", site)
    about_servers = ("warnings", "errors", "instances", "lag")
    return {
        "status": {name: value for name, value in status.items() if name not in about_servers},
        "rules": place.json("tags", "rules", "--site", site),
    }


def suggestions(place, site, texts):
    """For each text, the best tags with their confidences."""
    posts = lines({"id": text, "text": text} for text in texts)
    answers = parsed(place.run("suggest", "--input", "-", "--limit", 3, "--site", site, input=posts))
    return {one["id"]: {row["tag"]: row["confidence"] for row in one["suggestions"]} for one in answers}


def read(place, given):
    """What the commands show while no server runs. The state is left as it was."""
    found, suggested = {}, {}
    for site, texts in given["texts"].items():
        found[site] = model(place, site) | {
            "keys": [line.split() for line in place.run("keys", "list", "--site", site).splitlines()],
            "webhook": place.json("webhook", "show", "--site", site),
            "failed": {one["id"]: _by_place(one) for one in parsed(place.run("webhook", "failed", "--site", site))},
        }
        suggested[site] = suggestions(place, site, texts)
    place.run("rebuild", "switch", "--site", GERMAN)
    found["standby"] = model(place, GERMAN)
    suggested["standby"] = suggestions(place, GERMAN, given["texts"][GERMAN])
    place.run("rebuild", "switch", "--site", GERMAN)
    if isinstance(place, OnKafka):
        found["lag"] = place.json("status", "--site", ENGLISH)["lag"]
        found["dead letters"] = {one["id"]: one for one in parsed(place.run("dead-letters", "list", "--json"))}
    return {"stored": found, "suggestions": suggested}


def resume(place, given):
    """Start the servers on the state, and send them further posts."""
    keys, found = given["keys"], {}
    with Receiver() as receiver:
        # Before any server starts: the stored address is that of a receiver which is gone.
        secret = place.run("webhook", "set", receiver.url, "--site", ENGLISH).strip()
        with place.running() as gateway:
            sites = _clients(gateway, keys)
            found["access"] = _access(gateway, keys)
            found["results"] = {
                site: {post: _result(sites[site], post) for post in posts} for site, posts in given["posts"].items()
            }
            _send(sites, given["later"])
            place.drain()
            pushed = _deliveries(place, receiver)
            place.run("webhook", "resend", "--all", "--site", ENGLISH)
            resent = _deliveries(place, receiver)
            if isinstance(place, OnKafka):
                found |= _services(place, gateway)
    stored = {*given["posts"][ENGLISH], QUESTION["id"]}
    found["deliveries"] = {"secret": secret, "pushed": sorted(pushed)} | {
        name: {subject: one for subject, one in sorted(calls.items()) if one["body"]["data"]["id"] in stored}
        for name, calls in (("from the outbox", pushed), ("from the results", resent))
    }
    found["learned"] = {site: model(place, site)["status"] for site in given["texts"]}
    place.run("rebuild", "switch", "--site", GERMAN)
    found["learned"]["standby"] = model(place, GERMAN)["status"]
    return found


def _clients(gateway, keys):
    return {ENGLISH: gateway.site(ENGLISH, keys["secret"]), GERMAN: gateway.site(GERMAN, keys["of the other site"])}


def _send(sites, posts):
    for site, rows in posts.items():
        receipt = sites[site]("POST", "/posts", content=lines(rows)).raise_for_status().json()
        assert receipt["accepted"] == len(rows), receipt


def _access(gateway, keys):
    def suggest(key, headers=()):
        return answer_to(gateway.site(ENGLISH, key)("POST", "/suggest", headers, json={"text": "bread"}))

    return {name: suggest(key, {"Origin": ORIGIN}) for name, key in (keys | {"none": None}).items()} | {
        "publishable, without its origin": suggest(keys["publishable"]),
        "publishable, on another route": answer_to(gateway.site(ENGLISH, keys["publishable"])("GET", "")),
    }


def _result(site, post):
    response = site("GET", f"/posts/{post.replace('/', '%2F')}/suggestions")
    return _by_place(response.json()) if response.is_success else response.status_code


def _deliveries(place, receiver):
    """Those that have come since the last call, once the outbox is empty."""
    wait_for("the outbox to empty", lambda: place.json("webhook", "show", "--site", ENGLISH)["waiting"])
    calls, receiver.calls = receiver.calls, []
    return {call.subject: {"id": call.headers["webhook-id"], "body": _by_place(call.body)} for call in calls}


def _by_place(value):
    """Lists as objects with their length, so that their items may gain keys."""
    if isinstance(value, list):
        return {"length": len(value)} | {str(place): _by_place(item) for place, item in enumerate(value)}
    return {key: _by_place(item) for key, item in value.items()} if isinstance(value, dict) else value


def _services(place, gateway):
    ports = {name: service.metrics_port for name, service in place.services.items()}
    counted = {"tagstream_messages_total": {}, "tagstream_dead_letters_total": {}}
    for family in (family for port in ports.values() for family in client.scrape(port)):
        for sample in family.samples:
            if sample.name in counted:
                counted[sample.name][sample.labels["service"]] = sample.value
    late = {"tagstream_model_posts", "tagstream_consumer_lag_messages", "tagstream_deliveries_total"}
    return {
        "handled": counted,
        "services": {
            "groups": place.subscriptions(),
            "status --json": shape(place.json("status", "--site", ENGLISH)),
            "metrics": client.metrics([*gateway.ports, *ports.values()], late),
        },
    }
