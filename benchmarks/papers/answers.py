"""Answer extraction on the TREC questions in the folder DATA: the paper's tables, then the product's own figures."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import click
import spacy

from benchmarks.papers.answers_tables import FOLDS, print_tables
from tagstream.answers.features import QuestionFeatures, extract_features
from tagstream.answers.parsing import MODEL, Parser
from tagstream.answers.questions import read_questions
from tagstream.answers.training import accepted_answers, folds, matches_answer, train
from tagstream.errors import TagstreamError
from tagstream.messages_pb2 import Question
from tagstream_services.answerer import Answerer

FILES = ("trecqa-train.jsonl.gz", "trecqa-dev.jsonl.gz")


def shuffled(path: Path) -> list[Question]:
    """The files list the passages that hold an answer first."""
    shuffler = random.Random(0)
    return [
        Question(id=each.id, question=each.question, passages=shuffler.sample(list(each.passages), len(each.passages)))
        for each in read_questions(str(path))
    ]


def print_accuracy(examples: Sequence[QuestionFeatures]) -> None:
    answerable, unanswerable = [], []  # pairs of confidence, 0 for no answer, and whether the answer was right
    for learned, held_out in folds(examples, FOLDS):
        ranker = train(learned)
        for example in held_out:
            accepted, choice = accepted_answers(example.question), ranker.best(example)
            right = choice is not None and matches_answer(choice.phrase.text, accepted)
            outcome = (ranker.confidence(choice) if choice else 0, right)
            if accepted:
                answerable.append(outcome)
            elif example.question.passages:
                unanswerable.append(outcome)
    accuracy = fmean(right for _, right in answerable)
    error = (accuracy * (1 - accuracy) / len(answerable)) ** 0.5
    print(f"\nTop answer right: {accuracy:.3f} of {len(answerable)} answerable questions (standard error {error:.3f})")
    for name, outcomes in (("answerable", answerable), ("unanswerable", unanswerable)):
        confidences = [confidence for confidence, _ in outcomes]
        print(f"{len(outcomes)} {name}: {confidences.count(0)} got no answer; mean confidence {fmean(confidences):.2f}")
    print("\n| Confidence | Answers | Mean confidence | Right |\n|" + " --- |" * 4)
    for low, high in ((0, 0.5), (0.5, 0.8), (0.8, 1)):
        if band := [outcome for outcome in answerable + unanswerable if low < outcome[0] <= high]:
            stated, precision = map(fmean, zip(*band, strict=True))
            print(f"| {low} to {high} | {len(band)} | {stated:.2f} | {precision:.2f} |")


def print_speed(questions: Sequence[Question]) -> None:
    answerer, nlp = Answerer(), spacy.load(MODEL)
    answerer(questions[:2])  # loads WordNet
    ours = parse_alone = 0.0
    for question in questions:  # in turns, so that both meet the same load on the machine
        start = time.process_time()
        answerer([question])
        middle = time.process_time()
        list(nlp.pipe(passage.text for passage in question.passages))
        ours, parse_alone = ours + middle - start, parse_alone + time.process_time() - middle
    passages = sum(len(question.passages) for question in questions)
    print(f"\n{passages / ours:.0f} passages a CPU second, in {ours / parse_alone:.2f} times the time of spaCy's parse")


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    try:
        training, development = (shuffled(data / name) for name in FILES)
        parser = Parser()
    except TagstreamError as error:
        raise click.ClickException(str(error)) from error
    print_speed(development)  # first, while no word is cached; nearly all of these passages get a parse
    examples = [extract_features(question, parser) for question in training + development]
    print_accuracy(examples)
    print()
    print_tables(examples)


if __name__ == "__main__":
    main()
