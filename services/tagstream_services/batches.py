"""Working through a batch that mixes sites."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


def site_by_site(messages: Sequence[In], sites: Iterable[str], work: Callable[[str, list[In]], list[Out]]) -> list[Out]:
    """Give `work` each site's messages together, and return what it makes of them in the order of `messages`."""
    sites = list(sites)
    if len(set(sites)) == 1:
        return work(sites[0], list(messages))
    groups: defaultdict[str, list[In]] = defaultdict(list)
    for site, message in zip(sites, messages, strict=True):
        groups[site].append(message)
    outputs = {site: iter(work(site, group)) for site, group in groups.items()}
    return [next(outputs[site]) for site in sites]
