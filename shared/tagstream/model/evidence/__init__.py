"""The sources of evidence. To add one, subclass `EvidenceSource` in a new file, list it here and `make weights`."""

from tagstream.model.evidence import (
    base,
    bodies,
    category,
    cooccurrence,
    foreign,
    linear,
    meaning,
    names,
    pairs,
    popularity,
    same_title,
    terms,
)

# In the order of their features. A source can use only the sources listed before it.
SOURCES: base.Sources = [
    terms.Terms,
    pairs.WordPairs,
    cooccurrence.CoOccurrence,
    names.TagNames,
    popularity.Popularity,
    same_title.SameTitle,
    bodies.BodyTerms,
    category.Category,
    linear.LinearModel,
    meaning.Meaning,
    foreign.ForeignWords,
]
