"""Where a command's events come from: a file, or Kafka's `posts` topic."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from tqdm import tqdm

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Event
from tagstream.readers import BadRow, PostFile, ReadOptions, RejectsFile
from tagstream_services.cli import options
from tagstream_services.cli.options import printable

if TYPE_CHECKING:
    from tagstream_services.runtime.kafka.history import History

_BAD_ROWS_SHOWN = 10
_REJECTS = "Where bad rows are kept. A name that is taken gets a number."


class FileOptions(NamedTuple):
    reading: ReadOptions
    strict: bool
    rejects: Path


file_options = options.bundle(
    "file_options",
    lambda strict, rejects, **reading: FileOptions(ReadOptions(**reading), strict, rejects),
    {
        "strict": options.setting("--strict", is_flag=True, help="Stop at the first bad row."),
        "rejects": options.setting("--rejects", type=Path, default="rejects.jsonl", show_default=True, help=_REJECTS),
    }
    | options.from_fields(ReadOptions),
)


def notify(message: str) -> None:
    tqdm.write(printable(message), click.get_text_stream("stderr"))


class EventSource(ExitStack):
    """A fault ends the events as if there were no more, so that those before it are learned. `finish` raises it."""

    name: str
    identity: str | None = None  # equal whenever this source is named again; None if it cannot be read twice
    conditions: object = None  # equal if it then gives the same events
    rejected: RejectsFile | None = None
    _fault: InvalidInput | None = None
    _progress: "tqdm[Any]"

    def __iter__(self) -> Iterator[Event]:
        try:
            yield from self._events()
        except InvalidInput as error:
            self._fault = error

    @abstractmethod
    def _events(self) -> Iterator[Event]: ...

    @abstractmethod
    def _position(self) -> int: ...

    @property
    def skipped(self) -> int:
        """How many rows were no posts, such as the answers of a Stack Exchange dump."""
        return 0

    def show_progress(self) -> None:
        self._progress.update(self._position() - self._progress.n)

    def finish(self) -> None:
        self._progress.close()
        if self.rejected and self.rejected.count:
            notify(f"{self.rejected.count:,} bad rows were passed over and are kept in {self.rejected.path}.")
        if self._fault:
            raise self._fault

    def _start_progress(self, size: int | None, unit: str) -> None:
        self._progress = self.enter_context(tqdm(total=size, unit=unit, unit_scale=True, leave=False, disable=None))


class FileSource(EventSource):
    def __init__(self, file: str, site: str, file_options: FileOptions) -> None:
        super().__init__()
        reading, self._strict, rejects = file_options
        self.name = "standard input" if file == "-" else click.format_filename(file, shorten=True)
        self.rejected = self._rejected = self.enter_context(RejectsFile(rejects, file))
        self._posts = self.enter_context(PostFile(file, site, reading))
        if self._posts.size is not None:
            self.identity, stat = str(Path(file).resolve()), Path(file).stat()
            self.conditions = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, asdict(reading)
        self._start_progress(self._posts.size, "B")

    def _events(self) -> Iterator[Event]:
        for row in self._posts:
            if not isinstance(row, BadRow):
                yield row
                continue
            if self._strict:
                raise InvalidInput(f"line {row.line}: {row.reason}")
            self._rejected.add(row)
            if self._rejected.count <= _BAD_ROWS_SHOWN:
                notify(f"line {row.line}: {row.reason}")

    def _position(self) -> int:
        return self._posts.position

    @property
    def skipped(self) -> int:
        return self._posts.summary.skipped.total()

    def finish(self) -> None:
        """Also says what taught nothing. Raises `InvalidInput` if there were bad rows and no others."""
        super().finish()
        for note in (summary := self._posts.summary).notes():
            notify(note)
        if not summary.events:
            if self._rejected.count:
                raise InvalidInput(f"no row of {self.name} could be read as a post: {self._rejected.path} says why")
            notify(f"Warning: {self.name} holds no posts, so nothing was learned.")


class TopicSource(EventSource):
    """Gives the events of `history` to `site`, which need not be their own."""

    def __init__(self, history: "History", site: str) -> None:
        super().__init__()
        self._history, self._site = history, site
        self.name = self.identity = str(history)
        self.conditions = sorted((partition.partition, span.start) for partition, span in history.spans.items())
        self._start_progress(history.size, " records")

    def _events(self) -> Iterator[Event]:
        for event in self._history:
            event.site, event.replay = self._site, ""
            yield event

    def _position(self) -> int:
        return self._history.position
