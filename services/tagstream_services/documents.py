"""What a store keeps for a site beside its ledger: its text settings, its policy and its decider's weights."""

from collections.abc import Callable

from tagstream.decision.policy import Policy
from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.base import Store
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.models import serving

TEXT, POLICY, WEIGHTS = "text", "policy", "weights"


def text_settings(store: Store, site: str) -> TextSettings | None:
    """Those of the model that serves."""
    return model_settings(store, serving(store, site))


def model_settings(store: Store, model: str) -> TextSettings | None:
    stored = store.read(model, TEXT)
    return None if stored is None else TextSettings.FromString(stored)


def settle_text_settings(store: Store, site: str, proposed: TextSettings) -> TextSettings:
    """The site's settings, which are the proposed ones if it had none."""
    while (settings := text_settings(store, site)) is None:
        store.swap(serving(store, site), TEXT, None, proposed.SerializeToString())
    return settings


def choose_text_settings(store: Store, site: str, wanted: TextSettings) -> None:
    """Set the fields that `wanted` fills in. Learned terms rest on them, so a site with posts can only confirm them."""
    while True:
        model = serving(store, site)
        stored = store.read(model, TEXT)
        settings = TextSettings.FromString(stored or DEFAULT_TEXT_SETTINGS.SerializeToString())
        for field, value in wanted.ListFields():
            if stored and (current := getattr(settings, field.name)) != value and store.size(model).posts:
                setting = field.name.replace("_", " ")
                raise InvalidInput(
                    f"site {site} has learned its posts with {setting} {current}, not {value}:"
                    " leave that setting out, or use another site or state, or change it with `tagstream rebuild`"
                )
        settings.MergeFrom(wanted)
        Analyzer(settings)  # refuses what it cannot work with
        if store.swap(model, TEXT, stored, settings.SerializeToString()):
            return


def policy(store: Store, site: str) -> Policy:
    return Policy.from_bytes(store.read(site, POLICY))


def change_policy(store: Store, site: str, change: Callable[[Policy], Policy]) -> Policy:
    while True:
        stored = store.read(site, POLICY)
        changed = change(Policy.from_bytes(stored))
        if store.swap(site, POLICY, stored, changed.to_bytes()):
            return changed
