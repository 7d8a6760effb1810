"""The names of Tagstream's keys in Redis. Scripts take them in this order: see `lua/prelude.lua`."""

from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import quote

FORMAT = "tagstream:format"
SITES = "tagstream:sites"
POSITIONS = "tagstream:positions"
EPOCH = "tagstream:epoch"
SHARED = (FORMAT, SITES, POSITIONS)


class SiteKeys(NamedTuple):
    head: str
    ledger: str
    feed: str
    documents: str
    tags: str
    tables: str
    # A tag's key or a table's name follows each of these, as it is: standing last, it cannot spell another key.
    centroid: str
    records: str
    order: str

    @classmethod
    @lru_cache(1024)
    def of(cls, site: str) -> Self:
        """
        >>> SiteKeys.of("cooking").centroid + "street food"
        'tagstream:site:cooking:centroid:street food'
        """
        parts = ("head", "ledger", "feed", "documents", "tags", "tables", "centroid:", "records:", "order:")
        return cls(*(f"tagstream:site:{quote(site, safe='')}:{part}" for part in parts))
