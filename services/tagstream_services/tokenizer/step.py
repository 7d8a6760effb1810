"""The tokenizer's step: posts in, tokens out."""

from copy import deepcopy

from tagstream.events import now_ms
from tagstream.ledger import ModelId, can_be_patched, hash_of_settings
from tagstream.messages_pb2 import Entry, Event, TextSettings
from tagstream.stores.base import Store
from tagstream.tag_fields import TAG_FIELDS, patched_tags, separate_machine_tags
from tagstream.text.posts import AnalyzedPosts, shared_analyzer
from tagstream_services.monitoring.faults import isolating_site
from tagstream_services.runtime.batches import PostBatch, TokenBatch
from tagstream_services.runtime.steps import Context, Transform
from tagstream_services.sites.models import site_models
from tagstream_services.sites.settings import ensure_text_settings, text_settings

_Target = tuple[ModelId, TextSettings]  # a model, and how its terms are made


def _target(model: ModelId, settings: TextSettings) -> _Target:
    shared_analyzer(settings.SerializeToString())  # raises if this process cannot use them
    return model, settings


class Tokenizer(Transform[PostBatch, TokenBatch]):
    """Tokenizes a site's posts for the model that serves and for any standby, or a model's posts for that one alone."""

    _serving: _Target  # set by `refresh`
    _standby: _Target | None = None

    @classmethod
    def warm_up(cls, context: Context) -> None:
        shared_analyzer(context.text_defaults.SerializeToString())  # so that a missing spaCy model stops the start

    def refresh(self) -> None:
        """A rebuild relies on every batch after its start going to both models."""
        if isinstance(self.owner, ModelId):
            self._serving = _target(self.owner, text_settings(self.store, self.owner) or self.context.text_defaults)
            return
        serving, standby = site_models(self.store, self.site)
        # A new site gets the defaults, and a wiped store the settings that were last seen.
        seen = self.context.seen_text_settings
        seen[self.site] = ensure_text_settings(self.store, serving, seen.get(self.site, self.context.text_defaults))
        self._serving, self._standby = _target(serving, seen[self.site]), None
        if standby:
            with isolating_site("tokenizer", self.site):  # the site goes on, and a switch will find the posts missing
                if settings := text_settings(self.store, standby):
                    self._standby = _target(standby, settings)

    def __call__(self, posts: PostBatch) -> TokenBatch:
        model, settings = self._serving
        has_patches = False
        for event in posts.events:
            if event.HasField("patch"):
                has_patches = True
            elif event.HasField("machine_tags"):  # so that to every later step, `tags` are those that people set
                separate_machine_tags(event, settings.language)
        if has_patches:
            tokens = TokenBatch(model, *_with_stored_posts(self.store, model, posts, settings))
        else:
            tokens = TokenBatch(model, posts, settings, posts.analyzed(settings))
        if self._standby:
            tokens.standby, settings = self._standby
            tokens.standby_analyses = posts.analyzed(settings)
            for event in tokens.posts.events:
                if not event.HasField("arrival"):  # the standby's ledger needs it to tell live events from history
                    event.arrival.time_ms = now_ms()
        return tokens


def _with_stored_posts(
    store: Store, model: ModelId, posts: PostBatch, settings: TextSettings
) -> tuple[PostBatch, TextSettings, AnalyzedPosts]:
    """Fills in each patch from the ledger, so that it is scored as a whole post is.

    The learner applies the patch itself, since the ledger may still lack the events just before it.
    """
    stored = store.entries(model, [event.id for event in posts.events if event.HasField("patch")])
    events, entries = list(posts.events), dict[int, Entry]()
    for place, event in enumerate(events):
        if event.HasField("patch") and can_be_patched(stored.get(event.id), hash_of_settings(settings)):
            entries[place] = entry = stored[event.id]
            events[place] = whole = patched_tags(entry, event.patch, settings.language)
            whole.MergeFrom(_without_tags(event))
            whole.text, whole.category = entry.text, entry.category
    posts = PostBatch.from_messages(events, posts.owner)
    analyses = posts.analyzed(settings)
    words, terms, bodies = map(list, analyses[:3])
    vectors = list(analyses.vectors)
    for place, entry in entries.items():
        words[place] = words[place] or entry.terms  # the entry has no title
        terms[place], bodies[place], vectors[place] = entry.terms, entry.body_terms, entry.vector
    return posts, settings, AnalyzedPosts(words, terms, bodies, analyses.categories, vectors)


def _without_tags(event: Event) -> Event:
    bare = deepcopy(event)
    for field in TAG_FIELDS:
        bare.ClearField(field)
    return bare
