"""Question analysis: what type of thing is asked for, and which words ask for it."""

from dataclasses import dataclass
from enum import StrEnum

import regex

from tagstream.answers import wordnet
from tagstream.answers.parsing import Parse, Word


class Wanted(StrEnum):
    PERSON = "person"
    PLACE = "place"
    ORGANISATION = "organisation"
    NATIONALITY = "nationality"
    NAME = "name"
    DATE = "date"
    DURATION = "duration"
    COUNT = "count"
    MONEY = "money"
    MEASURE = "measure"
    KIND = "kind"
    EXPANSION = "expansion"
    THING = "thing"


@dataclass(frozen=True)
class Ask:
    parse: Parse
    wanted: Wanted
    constituent: Word  # the head of the phrase that holds the interrogative
    predicate: Word
    predicate_distance: int  # from the constituent, in dependencies
    focus: Word | None  # the noun that says what the answer is: "sport" in "What sport does she play?"
    stems: frozenset[str]
    acronyms: frozenset[str]


_INTERROGATIVES = {"what", "which", "who", "whom", "whose", "when", "where", "why", "how"}
_LIGHT_NOUNS = {"name", "kind", "type", "sort", "style", "form", "variety"}

# The first match decides. A pattern sees the question from its interrogative on.
_BY_WORDING = {
    Wanted.EXPANSION: r".*\b(stands? for|short for)\b",
    Wanted.DATE: r"when\b",
    Wanted.PLACE: r"where\b",
    Wanted.PERSON: r"who(m|se)?\b",
    Wanted.DURATION: r"how (old|often|long(?! (is|are)\b)|much time|many (years|months|weeks|days|hours|minutes))\b",
    Wanted.COUNT: r"how many\b",
    Wanted.MONEY: r"how much\b(?! of\b)(.*\b(cost|pay|paid|spen[dt]|worth|money|earn|rent|charge|price|sell|sold))",
    Wanted.MEASURE: r"how (much|long|far|fast|tall|high|big|large|deep|wide|heavy|hot|cold|thick|small|warm)\b",
}
_BY_FOCUS = {
    Wanted.DATE: "year date day month century decade birthday period era",
    Wanted.DURATION: "age lifespan expectancy duration",
    Wanted.COUNT: "number population toll port version",
    Wanted.MONEY: "cost price value revenue sale salary budget debt income profit fare fee worth",
    Wanted.MEASURE: "rate percentage percent height length distance speed weight size temperature depth diameter",
    Wanted.NATIONALITY: "nationality religion language ethnicity race background",
    Wanted.PLACE: "country state city town nation capital continent county province island river mountain place",
    Wanted.ORGANISATION: "company group band team organization organisation university college party agency",
    Wanted.NAME: "film movie book novel song album ship title nickname brand show award prize",
    Wanted.KIND: "profession occupation job sport industry business color colour",
}
HYPERNYMS = {Wanted.PERSON: "person", Wanted.PLACE: "location", Wanted.ORGANISATION: "organization"}


def analyse(parse: Parse) -> Ask:
    """The parse must hold a word. A request such as "Name a river" counts its first word as the interrogative."""
    asking = next((word for word in parse.words if word.lower in _INTERROGATIVES), parse.words[0])
    wording = " ".join(word.lower for word in parse.words[asking.at :])
    wanted = next((wanted for wanted, pattern in _BY_WORDING.items() if regex.match(pattern, wording)), None)
    nouns = _focus_nouns(parse, asking)
    constituent = parse.words[asking.head] if asking.dep in ("det", "poss") else asking
    if wanted == Wanted.COUNT and nouns:
        constituent = nouns[-1]
    root = parse.lineage(asking)[-1]
    verbs = [word for word in (root, *parse.words) if word.pos == "VERB" and word.stems and word.lower != "name"]
    predicate = verbs[0] if verbs else root
    return Ask(
        parse=parse,
        wanted=wanted or _wanted_by_nouns(nouns),
        constituent=constituent,
        predicate=predicate,
        predicate_distance=parse.distances(constituent)[predicate.at],
        focus=nouns[-1] if nouns else None,
        stems=frozenset().union(*(word.stems for word in parse.words)),
        acronyms=frozenset(word.lower for word in parse.words if word.text.isupper() and len(word.text) > 1),
    )


def _focus_nouns(parse: Parse, asking: Word) -> list[Word]:
    """The noun after the interrogative or its copula, and the one that a light noun passes on to: kind of animal."""
    rest = parse.words[asking.at + 1 :]
    if asking.lower in ("when", "where", "why", "whom") or not rest:
        return []
    if asking.lower == "how":
        rest = rest[1:] if rest[0].lower in ("many", "much") else []
    elif rest[0].lemma in ("be", "'s"):
        rest = rest[1:]
    elif asking.lower == "who":
        return []
    if not (noun := _head_noun(rest)):
        return []
    after = parse.words[noun.at + 1 :]
    if noun.lemma in _LIGHT_NOUNS and after and after[0].lower == "of" and (inner := _head_noun(after[1:])):
        return [noun, inner]
    return [noun]


def _head_noun(words: list[Word]) -> Word | None:
    """The last noun of the phrase that the words begin with, unless that is a name."""
    head = None
    for word in words:
        if word.pos in ("AUX", "ADP", "SCONJ", "PRON") and word.tag != "PRP$":
            break
        if word.pos == "VERB" and word.dep != "amod":
            break
        if word.pos in ("NOUN", "PROPN"):
            head = word
    return head if head and head.text.islower() else None


def _wanted_by_nouns(nouns: list[Word]) -> Wanted:
    if not nouns:
        return Wanted.THING
    first, focus = nouns[0].lemma, nouns[-1].lemma
    if first in _LIGHT_NOUNS and first != "name":
        return Wanted.KIND
    for wanted, lemmas in _BY_FOCUS.items():
        if focus in lemmas.split():
            return wanted
    for wanted, hypernym in HYPERNYMS.items():
        if wordnet.is_a(focus, hypernym, most_senses=1):
            return wanted
    return Wanted.NAME if first == "name" else Wanted.THING
