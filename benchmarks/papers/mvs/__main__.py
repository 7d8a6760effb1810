"""The comparisons of "Multi-Value Classification of Very Short Texts", on the posts in the folder DATA."""

from pathlib import Path

import click

from benchmarks.datasets import Split, read, split
from benchmarks.papers.mvs import reuters, tagging
from tagstream.errors import TagstreamError


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    try:
        train, test, questions = (read(data, name) for name in ("reuters-train", "reuters-test", "stackoverflow"))
        reuters.print_tables(Split(train, test))
        tagging.print_comparison(split(questions))
    except (OSError, TagstreamError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
