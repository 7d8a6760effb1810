"""Rebuild the answer ranker that ships in the package, from nothing but the labelled questions in FILES."""

import click

from tagstream.answers.features import extract_features
from tagstream.answers.parsing import Parser
from tagstream.answers.questions import read_questions
from tagstream.answers.ranker import SHIPPED_RANKER, save_ranker
from tagstream.answers.training import train


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
def main(files: tuple[str, ...]) -> None:
    parser = Parser()
    questions = [extract_features(question, parser) for file in files for question in read_questions(file)]
    save_ranker(train(questions), SHIPPED_RANKER)


if __name__ == "__main__":
    main()
