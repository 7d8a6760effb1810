"""`tagstream answer` and `tagstream train-answers`: the words of a question's replies that answer it."""

from pathlib import Path

import click
import orjson
from tqdm import tqdm

from tagstream.answers.questions import answer_to_json, question_rows, read_questions
from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Answer
from tagstream.readers import BadRow
from tagstream_services.cli import options

answer_model = options.setting(
    "--answer-model", type=Path, metavar="FILE", help="A model from train-answers, in place of the shipped one."
)
_encoding = options.setting("--encoding", help="The file's encoding, such as cp1252 or utf-16, if it is not UTF-8.")


@click.command()
@click.option("--input", "file", required=True, metavar="FILE", help="Questions as JSON Lines; - is standard input.")
@answer_model
@_encoding
def answer(file: str, answer_model: Path | None, encoding: str | None) -> None:
    """Pick out the words that answer each question, and write a JSON line for it. English only.

    \b
    A line of FILE: {"id": "1", "question": "When was Mozart born?", "passages": [{"text": "In 1756."}]}
    """
    from tagstream_services.answerer.step import shared_answerer

    answerer, bad_rows = shared_answerer(answer_model), 0
    for row in question_rows(file, encoding):
        if isinstance(row, BadRow):  # it gets a line too, so that the lines stay in step with the rows
            line = answer_to_json(Answer()) | {"id": None, "error": f"line {row.line}: {row.reason}"}
            bad_rows += 1
        else:
            line = answer_to_json(answerer([row])[0])
        click.echo(orjson.dumps(line))
    if bad_rows:
        raise InvalidInput(f"{bad_rows:,} of the rows could not be read: their lines say why, under 'error'")


@click.command()
@click.argument("file")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="Where the model goes.")
@_encoding
def train_answers(file: str, output: Path, encoding: str | None) -> None:
    """Adapt the shipped answer model to the labelled questions of FILE (- for standard input).

    A passage that holds the answer says so: {"text": "In 1756.", "answers": ["1756"]}. Any other is taken to hold none.
    """
    from tagstream.answers.features import extract_features
    from tagstream.answers.parsing import Parser
    from tagstream.answers.ranker import load_ranker, save_ranker
    from tagstream.answers.training import phrase_labels, train

    if not output.parent.is_dir():
        raise InvalidInput(f"cannot write {output}: there is no folder {output.parent}")
    if output.resolve() == Path(file).resolve():
        raise InvalidInput(f"--output would replace the questions in {file}")
    questions, parser = list(read_questions(file, encoding)), Parser()  # a bad row stops the run before the slow part
    examples = [
        extract_features(question, parser) for question in tqdm(questions, unit="question", leave=False, disable=None)
    ]
    save_ranker(train(examples, start=load_ranker()), output)
    answered = sum(phrase_labels(example).any() for example in examples)
    click.echo(
        f"Learned {len(examples):,} questions, {answered:,} of them with an answer. Use: --answer-model {output}",
        err=True,
    )
