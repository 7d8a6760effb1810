"""The learner's step: candidates in, entries for the ledger out. Only people's tags are learned."""

from collections import defaultdict
from collections.abc import Iterable

from tagstream.ledger import entry_for, is_learned
from tagstream.messages_pb2 import Candidates, Entry
from tagstream_services.models import site_of


def entries_by_site(candidates: Iterable[Candidates]) -> dict[str, list[Entry]]:
    """By the name of the model, which for a site's first is the site's own."""
    entries: defaultdict[str, list[Entry]] = defaultdict(list)
    for message in candidates:
        tokens = message.tokens
        entries[tokens.model or tokens.event.site].append(entry_for(tokens))
        if tokens.standby:
            entries[tokens.standby].append(entry := entry_for(tokens))
            if is_learned(entry):
                entry.terms = tokens.standby_terms
    for model in entries:
        site_of(model)  # refuses a name that no model can have
    return dict(entries)
