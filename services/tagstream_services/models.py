"""Which of a site's models serves, and which other one learns beside it.

A model is a ledger with its text settings and its decider's weights, stored under one name. A site's first model has
the site's own name, under which the policy and all else of the site are kept too. Later ones are called `SITE#SUFFIX`,
which no site can be.
"""

import secrets
from typing import NamedTuple

import orjson

from tagstream.errors import InvalidInput, Unavailable
from tagstream.events import check_site
from tagstream.stores.base import Store

MODELS = "models"


class Models(NamedTuple):
    serving: str
    standby: str | None = None


def models(store: Store, site: str) -> Models:
    stored = store.read(site, MODELS)
    return Models(site) if stored is None else Models(**orjson.loads(stored))


def serving(store: Store, site: str) -> str:
    """The name under which the store keeps the ledger, text settings and weights that answer for the site."""
    return models(store, site).serving


def swap_models(store: Store, site: str, old: Models, new: Models) -> None:
    before, after = (None if one == Models(site) else orjson.dumps(one._asdict()) for one in (old, new))
    if not store.swap(site, MODELS, before, after):
        raise Unavailable(f"another command has just changed the models of site {site}: see `tagstream status`")


def new_model(site: str) -> str:
    """No name is used twice, so a message that is still on its way to a dropped model cannot reach a new one."""
    return f"{site}#{secrets.token_hex(4)}"


def site_of(model: str) -> str:
    return check_site(model.partition("#")[0])


def site_names(store: Store) -> list[str]:
    """`Store.sites` without the names of later models."""
    return [name for name in store.sites() if "#" not in name]


def check_exists(store: Store, site: str) -> None:
    if site not in (sites := site_names(store)):
        raise InvalidInput(f"there is no site {site} yet" + (f", only {', '.join(sites[:10])}" if sites else ""))
