"""Question analysis: the type of answer that a question expects, and its focus and predicate."""

from dataclasses import dataclass
from enum import StrEnum

import regex

from tagstream.answers import wordnet
from tagstream.answers.parsing import Parse, Word


class QuestionType(StrEnum):
    """The type of answer expected. The values are part of feature names, which stored rankers hold."""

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
class QuestionAnalysis:
    parse: Parse
    type: QuestionType
    constituent: Word  # the head of the phrase that holds the interrogative
    predicate: Word
    predicate_distance: int  # from the constituent, in dependencies
    focus: Word | None  # the noun that says what the answer is: "sport" in "What sport does she play?"
    stems: frozenset[str]
    acronyms: frozenset[str]


_INTERROGATIVES = {"what", "which", "who", "whom", "whose", "when", "where", "why", "how"}
_LIGHT_NOUNS = {"name", "kind", "type", "sort", "style", "form", "variety"}
_TIME_UNITS = "years|months|weeks|days|hours|minutes"
_MONEY_WORDS = "cost|pay|paid|spen[dt]|worth|money|earn|rent|charge|price|sell|sold"

# The first match decides. A pattern sees the question from its interrogative on.
_TYPE_PATTERNS = {
    QuestionType.EXPANSION: r".*\b(stands? for|short for)\b",
    QuestionType.DATE: r"when\b",
    QuestionType.PLACE: r"where\b",
    QuestionType.PERSON: r"who(m|se)?\b",
    QuestionType.DURATION: rf"how (old|often|long(?! (is|are)\b)|much time|many ({_TIME_UNITS}))\b",
    QuestionType.COUNT: r"how many\b",
    QuestionType.MONEY: rf"how much\b(?! of\b).*\b({_MONEY_WORDS})",
    QuestionType.MEASURE: r"how (much|long|far|fast|tall|high|big|large|deep|wide|heavy|hot|cold|thick|small|warm)\b",
}
_FOCUS_LEMMAS = {
    QuestionType.DATE: "year date day month century decade birthday period era",
    QuestionType.DURATION: "age lifespan expectancy duration",
    QuestionType.COUNT: "number population toll port version",
    QuestionType.MONEY: "cost price value revenue sale salary budget debt income profit fare fee worth",
    QuestionType.MEASURE: "rate percentage percent height length distance speed weight size temperature depth diameter",
    QuestionType.NATIONALITY: "nationality religion language ethnicity race background",
    QuestionType.PLACE: "country state city town nation capital continent county province island river mountain place",
    QuestionType.ORGANISATION: "company group band team organization organisation university college party agency",
    QuestionType.NAME: "film movie book novel song album ship title nickname brand show award prize",
    QuestionType.KIND: "profession occupation job sport industry business color colour",
}
HYPERNYMS = {QuestionType.PERSON: "person", QuestionType.PLACE: "location", QuestionType.ORGANISATION: "organization"}


def analyse_question(parse: Parse) -> QuestionAnalysis:
    """Analyses a parse of at least one word. In a request such as "Name a river", the first is the interrogative."""
    wh_word = next((word for word in parse.words if word.lower in _INTERROGATIVES), parse.words[0])
    wording = " ".join(word.lower for word in parse.words[wh_word.position :])
    by_wording = next((each for each, pattern in _TYPE_PATTERNS.items() if regex.match(pattern, wording)), None)
    nouns = _focus_nouns(parse, wh_word)
    constituent = parse.words[wh_word.head] if wh_word.dep in ("det", "poss") else wh_word
    if by_wording == QuestionType.COUNT and nouns:
        constituent = nouns[-1]
    root = parse.path_to_root(wh_word)[-1]
    verbs = [word for word in (root, *parse.words) if word.pos == "VERB" and word.stems and word.lower != "name"]
    predicate = verbs[0] if verbs else root
    return QuestionAnalysis(
        parse=parse,
        type=by_wording or _type_by_focus(nouns),
        constituent=constituent,
        predicate=predicate,
        predicate_distance=parse.distances(constituent)[predicate.position],
        focus=nouns[-1] if nouns else None,
        stems=frozenset().union(*(word.stems for word in parse.words)),
        acronyms=frozenset(word.lower for word in parse.words if word.text.isupper() and len(word.text) > 1),
    )


def _focus_nouns(parse: Parse, wh_word: Word) -> list[Word]:
    """The noun after the interrogative or its copula. For a light noun, as in "kind of animal", both nouns."""
    rest = parse.words[wh_word.position + 1 :]
    if wh_word.lower in ("when", "where", "why", "whom") or not rest:
        return []
    if wh_word.lower == "how":
        rest = rest[1:] if rest[0].lower in ("many", "much") else []
    elif rest[0].lemma in ("be", "'s"):
        rest = rest[1:]
    elif wh_word.lower == "who":
        return []
    if not (noun := _head_noun(rest)):
        return []
    after = parse.words[noun.position + 1 :]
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


def _type_by_focus(nouns: list[Word]) -> QuestionType:
    if not nouns:
        return QuestionType.THING
    first, focus = nouns[0].lemma, nouns[-1].lemma
    if first in _LIGHT_NOUNS and first != "name":
        return QuestionType.KIND
    for question_type, lemmas in _FOCUS_LEMMAS.items():
        if focus in lemmas.split():
            return question_type
    for question_type, hypernym in HYPERNYMS.items():
        if wordnet.is_a(focus, hypernym, max_senses=1):
            return question_type
    return QuestionType.NAME if first == "name" else QuestionType.THING
