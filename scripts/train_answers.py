"""Rebuild the answer ranker that ships in the package, from nothing but the labelled questions in FILES."""

import click

from tagstream.answers.parsing import Parser
from tagstream.answers.question_file import read_questions
from tagstream.answers.ranker_file import SHIPPED, save_ranker
from tagstream.answers.reading import read
from tagstream.answers.training import train


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
def main(files: tuple[str, ...]) -> None:
    parser = Parser()
    save_ranker(train([read(question, parser) for file in files for question in read_questions(file)]), SHIPPED)


if __name__ == "__main__":
    main()
