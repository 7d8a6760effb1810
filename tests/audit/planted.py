"""A small site with known faults."""

import json
import random

from tests.connectors.connected import WORDS, text_about

MARKUP = '=HYPERLINK("x") <img src=x onerror=alert(1)> \x1b[31m'
DOUBTFUL = {("007", "printing"), ("wrong", "network")}
MISSING = {("lacking", "printing"), ("untagged", "network")}


def planted_posts():
    rng = random.Random(1)

    def post(post_id, about, tags, title="", **fields):
        text, body = text_about(about, rng)
        url = f"http://127.0.0.1:9/t/{post_id}"
        return {"id": post_id, "text": title + text, "body": body, "tags": tags, "url": url} | fields

    posts = [post(str(number), tag, [tag]) for number, tag in enumerate([*WORDS] * 20, 100)]
    posts += [
        {"id": f"{tag}-{n}", "text": f"{tag} zone{n}", "tags": [tag]} for tag in ("sign-up", "signup") for n in "12"
    ]
    return [
        *posts,
        post("007", "login", ["login", "printing"], MARKUP, url="javascript:alert(1)"),
        post("wrong", "login", ["login", "network"], author="someone"),
        post("lacking", "printing", []),
        post("untagged", "network", None),
    ]


def planted_lines():
    return "".join(json.dumps(post) + "\n" for post in planted_posts())


def pairs(findings, problem):
    """Of post and tag, among the planted posts."""
    planted = {post for post, _ in DOUBTFUL | MISSING}
    return {(one["id"], one["tag"]) for one in findings if one["problem"] == problem and one["id"] in planted}
