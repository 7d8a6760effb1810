"""`tagstream export` and `tagstream import`: a site in one file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO

import click

from tagstream.errors import InvalidInput
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.models import check_exists, serving_model


@click.command()
@click.argument("file")
@options.site_and_store(read_only=True)
def export(file: str, site: str, store: Store) -> None:
    """Back a site up to FILE (- for standard output), also while it runs. Keys and other secrets stay behind."""
    from tagstream_services.operations.backup import export_site

    check_exists(store, site)
    with _writing(file) as out:
        export_site(store, site, out)
    click.echo(f"Exported site {site}, with {store.size(serving_model(store, site)).posts:,} posts.", err=True)


@click.command("import")
@click.argument("file")
@options.site
@click.option("--replace", is_flag=True, help="Even if the site has posts or a policy, which are then lost.")
@options.deployment
def import_(file: str, site: str, replace: bool, deployment: Deployment) -> None:
    """Restore a site from an export (- for standard input), in either runtime and under any name.

    The site serves none of it until all is loaded. If it is interrupted, the same command finishes the job.
    """
    from tagstream_services.operations.backup import check_export, import_site

    name = "standard input" if file == "-" else click.format_filename(file)
    with _reading_twice(file) as source:
        check_export(source, name)
        with deployment.open(options.pipeline()) as runtime:
            kept_weights = import_site(runtime, site, source, name, replace=replace)
            size = runtime.store.size(serving_model(runtime.store, site))
    if not kept_weights:
        click.echo("The decider's weights are another release's: it starts from this one's shipped weights.", err=True)
    click.echo(f"Site {site} now has {size.posts:,} posts and {size.tags:,} tags.", err=True)


@contextmanager
def _writing(file: str) -> Iterator[IO[bytes]]:
    """An earlier export gives way only to a whole new one, and no other file does."""
    from tagstream.stores.export_file import read_export

    path = Path(file).resolve()
    if file == "-" or (Path(file).exists() and not path.is_file()):
        with click.open_file(file, "wb") as stream:
            if stream.isatty():
                raise InvalidInput("an export is compressed: name a file, or redirect standard output")
            yield stream
        return
    if not path.parent.is_dir():
        raise InvalidInput(f"cannot write {file}: there is no folder {path.parent}")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as old:
            try:
                read_export(old, file)
            except InvalidInput:
                raise InvalidInput(f"{file} exists and is not an export: name another file") from None
    with NamedTemporaryFile(dir=path.parent, prefix=".tagstream-export-", delete=False) as temporary:
        try:
            yield temporary.file
            temporary.flush()
            os.fsync(temporary.fileno())
            Path(temporary.name).replace(path)
        finally:
            Path(temporary.name).unlink(missing_ok=True)


@contextmanager
def _reading_twice(file: str) -> Iterator[IO[bytes]]:
    with click.open_file(file, "rb") as source:
        if source.seekable():
            yield source
            return
        with TemporaryFile() as copy:
            shutil.copyfileobj(source, copy)
            copy.seek(0)
            yield copy
