"""Which sites there are, which of a site's models serves, and which one learns beside it during a rebuild."""

import secrets
from collections.abc import Mapping
from typing import NamedTuple

import orjson

from tagstream.errors import DamagedState, InvalidSetting, Unavailable
from tagstream.ledger import ModelId
from tagstream.stores.base import DOCUMENTS, Store

MODELS = "models"
TEXT = "text"  # a model's document with its text settings


class SiteModels(NamedTuple):
    serving: ModelId
    standby: ModelId | None = None


def site_models(store: Store, site: str) -> SiteModels:
    return parse_models(site, store.document(site, MODELS))


def parse_models(site: str, stored: bytes | None) -> SiteModels:
    if stored is None:
        return SiteModels(ModelId(site))
    try:
        return SiteModels(**{role: ModelId.parse(name) for role, name in orjson.loads(stored).items() if name})
    except (ValueError, TypeError, AttributeError):
        raise DamagedState(f"the stored list of site {site}'s models is damaged") from None


def serving_model(store: Store, site: str) -> ModelId:
    return site_models(store, site).serving


def replace_models(store: Store, old: SiteModels, new: SiteModels, also: Mapping[str, bytes] | None = None) -> None:
    """`also` holds other documents of the site, for the same atomic write."""
    site = old.serving.site

    def as_records(models: SiteModels) -> dict[str, bytes | None]:
        names = {role: model and str(model) for role, model in models._asdict().items()}
        return {MODELS: None if models == SiteModels(ModelId(site)) else orjson.dumps(names)}

    table = site, DOCUMENTS
    if not store.write(expected={table: as_records(old)}, records={table: {**as_records(new), **(also or {})}}):
        raise Unavailable(f"another command has just changed the models of site {site}: see `tagstream status`")


def new_model(site: str) -> ModelId:
    """No id is used twice, so a message that is still on its way to a dropped model cannot reach a new one."""
    return ModelId(site, secrets.token_hex(4))


def check_exists(store: Store, site: str) -> None:
    if site not in (sites := store.sites()):
        raise InvalidSetting(f"there is no site {site} yet" + (f", only {', '.join(sites[:10])}" if sites else ""))
