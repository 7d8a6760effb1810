"""Verifies a history: `python -m tests.chaos.verifier history.jsonl`. It imports nothing of Tagstream."""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from tests.chaos.history import read

STAGES = ("gateway", "tokenizer", "scorer", "decider", "learner", "webhook")


def winning_events(history):
    """By site and id, the event that wins: a higher version wins, and otherwise the later event."""
    posts = {}
    for event in history["acknowledged"]:
        if event["sort"] != "malformed":
            old = posts.get(key := (event["site"], event["post"]["id"]), {"post": {}})
            if event["post"].get("version", 0) >= old["post"].get("version", 0):
                posts[key] = event
    return posts


def lost_events(history):
    """Every acknowledged event has a result, or if it is malformed a dead letter with a reason"""
    answered = {result["serial"] for result in history["result"]}
    explained = {tuple(letter["location"]) for letter in history["dead letter"] if letter["reason"]}
    for event in history["acknowledged"]:
        if event["sort"] == "malformed":
            if tuple(event.get("location", ())) not in explained:
                yield f"malformed event {event['serial']} has no dead letter"
        elif event["serial"] not in answered:
            yield f"event {event['serial']} has no result"


def wrong_refusals(history):
    """Only malformed events are refused, and every other refusal asks for another try"""
    yield from (f"event {one['serial']}: {one['reason']}" for one in history["refused"] if one["sort"] != "malformed")
    yield from (f"{one['site']} got {one['status']}" for one in history["status"] if one["status"] not in (429, 503))


def undelivered(history):
    """The webhook's last call for each post is the result of the event that wins"""
    last = {(call["site"], call["id"]): call for call in history["call"]}
    arrivals = {(arrival["serial"], arrival["arrived_ms"]) for arrival in history["arrival"]}
    results = {(result["serial"], *result["tags"]) for result in history["result"]}
    for key, event in winning_events(history).items():
        post, serial = event["post"], event["serial"]
        if (call := last.get(key)) is None:
            yield f"{key} never reached the webhook"
        elif (
            (call["version"], call["deleted"]) != (post.get("version"), "deleted" in post)
            or (serial, call["arrived_ms"]) not in arrivals
            or (serial, *call["tags"]) not in results
        ):
            yield f"{key} should end with event {serial}, not with {call}"


def out_of_order(history):
    """No result reaches the webhook after a newer one"""
    newest = {}
    for call in history["call"]:
        key, age = (call["site"], call["id"]), (call["version"] or 0, call["arrived_ms"])
        if age < newest.setdefault(key, age):
            yield f"{key}: {age} came after {newest[key]}, at {call['at']:.1f}"
        newest[key] = max(age, newest[key])


def wrong_posts(history):
    """No deleted post is learned or has a result, and no other is missing"""
    posts = winning_events(history)
    for site, state in _by(history["store"], "site").items():
        alive = {id_: one["post"] for (of, id_), one in posts.items() if of == site and "deleted" not in one["post"]}
        for part, wanted in ("kept", set(alive)), ("learned", {id_ for id_, post in alive.items() if "tags" in post}):
            yield from (f"{site}/{id_} came back: it is {part}" for id_ in set(state[part]) - wanted)
            yield from (f"{site}/{id_} is not {part}" for id_ in wanted - set(state[part]))


def wrong_sums(history):
    """The sums in Redis, and in every scorer and gateway, equal those of a clean embedded run"""
    clean, stored = _by(history["clean"], "site"), _by(history["store"], "site")
    in_memory = _by(history["memory"], "instance")
    for site in {event["site"] for event in history["acknowledged"]}:
        if site not in clean or site not in stored or not in_memory:
            yield f"the history lacks the final state of {site}"
            continue
        if stored[site]["fingerprint"] != clean[site]["fingerprint"]:
            yield f"{site} differs in Redis"
        for instance, memory in in_memory.items():
            if memory["digests"].get(site) != clean[site]["digest"]:
                yield f"{site} differs in {instance}"


def unrecovered(history):
    """Each fault takes effect, every stage then works again, and no service ends by itself or stops uncleanly"""
    for fault, seconds in recoveries(history):
        yield from (f"no {stage} after {fault}" for stage in STAGES if seconds[stage] == float("inf"))
    yield from (f"during {failure['during']}: {failure['stack']}" for failure in history["failure"])
    for end in history["exit"]:
        if not end["expected"] or end["code"] > 0:
            yield f"{end['instance']} exited with {end['code']}"


CHECKS = (lost_events, wrong_refusals, undelivered, out_of_order, wrong_posts, wrong_sums, unrecovered)


def recoveries(history):
    """For each fault, the seconds until the last of the probes that were sent after it had passed each stage."""
    serials = {(one["site"], one["post"]["id"]): one["serial"] for one in history["acknowledged"]}
    calls = [call | {"serial": serials.get((call["site"], call["id"]))} for call in history["call"]]
    records = [history[kind] for kind in ("acknowledged", "tokens", "candidates", "result", "learned")] + [calls]
    first = [{line["serial"]: line["at"] for line in reversed(lines)} for lines in records]
    for probes in history["probes"]:
        passed = (max(seen.get(serial, float("inf")) for serial in probes["serials"]) for seen in first)
        yield probes["fault"], {stage: at - probes["since"] for stage, at in zip(STAGES, passed, strict=True)}


def violations(history):
    """By the name of each check that fails."""
    return {check.__name__: found for check in CHECKS if (found := list(check(history)))}


def report(history):
    """Print what happened and the verdict. Says whether all is well."""
    sorts = Counter(event["sort"] for event in history["acknowledged"] + history["refused"])
    print(f"{sorts.total():,} events:", ", ".join(f"{n:,} {sort}" for sort, n in sorts.most_common()))
    print(", ".join(f"{len(history[kind]):,} {kind}s" for kind in ("fault", "result", "dead letter", "call")))
    by_fault = defaultdict(list)
    for fault, seconds in recoveries(history):
        by_fault[fault].append(seconds)
    print("\nThe longest time to recover, in seconds:\n")
    print("| Fault | Times |", " | ".join(map(str.capitalize, STAGES)), "|\n" + "| --- " * (len(STAGES) + 2) + "|")
    for fault, times in sorted(by_fault.items(), key=lambda pair: pair[0].lower()):
        print(f"| {fault} | {len(times)} |", " | ".join(f"{max(t[stage] for t in times):.1f}" for stage in STAGES), "|")
    if ends := [max(seconds.values()) for times in by_fault.values() for seconds in times]:
        print(f"\nThe median for the whole pipeline is {median(ends):.1f} s.\n")
    failed = violations(history)
    for check in CHECKS:
        found = failed.get(check.__name__, [])
        print(
            f"FAILED {len(found):,} times:" if found else "ok:", check.__doc__, *(f"\n    {one}" for one in found[:5])
        )
    return not failed


def _by(lines, field):
    return {line[field]: line for line in lines}


if __name__ == "__main__":
    sys.exit(not report(read(Path(sys.argv[1]))))
