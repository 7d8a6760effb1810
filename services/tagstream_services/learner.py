"""The learner's step: candidates in, entries for the ledger out. Only people's tags are learned."""

from collections import defaultdict
from collections.abc import Iterable

from tagstream.events import check_site
from tagstream.ledger import entry_for
from tagstream.messages_pb2 import Candidates, Entry


def entries_by_site(candidates: Iterable[Candidates]) -> dict[str, list[Entry]]:
    entries: defaultdict[str, list[Entry]] = defaultdict(list)
    for message in candidates:
        tokens = message.tokens
        entries[tokens.event.site].append(entry_for(tokens))
    return {check_site(site): of_site for site, of_site in entries.items()}
