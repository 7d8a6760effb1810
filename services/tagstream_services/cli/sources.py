"""Where a command's events come from: a file, or Kafka's `posts` topic."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from tqdm import tqdm

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Event
from tagstream.readers import BadRow, PostFile, ReadOptions, RejectsFile
from tagstream.readers.order import SortDetector, is_sorted_by_tag, shuffled
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.cli.options import printable
from tagstream_services.sites.rejects_files import remember_rejects_file

if TYPE_CHECKING:
    from tagstream_services.runtime.kafka.history import History

_BAD_ROWS_SHOWN = 10
_REJECTS = "Where bad rows are kept. A name that is taken gets a number."
# The checkpoints of earlier releases lack these, and must still match so that their replays resume.
_CONDITIONS_ONLY_IF_SET = ("sheet", "vocabulary", "vocabulary_language", "folder", "url_column", "author_column")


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
keep_order = options.setting("--keep-order", is_flag=True, help="Do not shuffle a file that is sorted by tag.")


def notify(message: str) -> None:
    tqdm.write(printable(message), click.get_text_stream("stderr"))


class EventSource(ExitStack):
    """A fault ends the events as if there were no more, so that those before it are learned. `finish` raises it."""

    name: str
    identity: str | None = None  # equal whenever this source is named again; None if it cannot be read twice
    conditions: object = None  # equal if it then gives the same events
    rejected: RejectsFile | None = None
    is_shuffled = False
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

    def note_rejects_in(self, store: Store, site: str) -> None:
        """So that an erasure finds the file, if there are any bad rows."""
        if self.rejected:
            self.rejected.on_create = partial(remember_rejects_file, store, site)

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
    """Unless `keep_order`, a file that is sorted by tag is shuffled. Such a pipe gets a warning at its end."""

    def __init__(self, file: str, site: str, file_options: FileOptions, *, keep_order: bool) -> None:
        super().__init__()
        reading, self._strict, rejects = file_options
        self.name = "standard input" if file == "-" else click.format_filename(file, shorten=True)
        self.rejected = self._rejected = self.enter_context(RejectsFile(rejects, file))
        self._posts = self.enter_context(PostFile(file, site, reading))
        if self._posts.size is not None:
            self.identity = str(Path(file).resolve())
            self.conditions = *_size_and_times(file), _reading_conditions(reading, self._posts.folder_digest)
        self._pipe_order = None if keep_order or self.identity else SortDetector()
        self._yielded = 0  # of the shuffled events
        if self.identity and not keep_order and is_sorted_by_tag(_readable_events(file, site, reading)):
            # --strict decides which rows there are to shuffle, and so which of them an earlier run has done.
            self.is_shuffled, self.conditions = True, (self.conditions, "shuffled", self._strict)
            notify(f"{self.name} is sorted by tag, so it is learned in a shuffled order. --keep-order prevents that.")
        self._start_progress(self._posts.size, "B")

    def __iter__(self) -> Iterator[Event]:
        return self._counted(shuffled(super().__iter__())) if self.is_shuffled else super().__iter__()

    def _counted(self, events: Iterator[Event]) -> Iterator[Event]:
        for event in events:
            self._yielded += 1
            yield event

    def _events(self) -> Iterator[Event]:
        for row in self._posts:
            if not isinstance(row, BadRow):
                if self._pipe_order:
                    self._pipe_order.add(row)
                yield row
                continue
            if self._strict:
                raise InvalidInput(f"{self._posts.place(row)}: {row.reason}")
            self._rejected.add(row)
            if self._rejected.count <= _BAD_ROWS_SHOWN:
                notify(f"{self._posts.place(row)}: {row.reason}")

    def _position(self) -> int:
        if self.is_shuffled:
            return self._posts.position * self._yielded // max(self._posts.summary.events, 1)
        return self._posts.position

    @property
    def skipped(self) -> int:
        return self._posts.summary.skipped.total()

    def finish(self) -> None:
        """Also says what taught nothing. Raises `InvalidInput` if there were bad rows and no others."""
        super().finish()
        for note in (summary := self._posts.summary).notes():
            notify(note)
        if self._pipe_order and self._pipe_order.is_sorted:
            notify(
                f"Warning: {self.name} was sorted by tag, which makes suggestions worse. A pipe cannot be shuffled:"
                " save the posts as a file, and replay that into a new site."
            )
        if not summary.events:
            if self._rejected.count:
                raise InvalidInput(f"no row of {self.name} could be read as a post: {self._rejected.path} says why")
            notify(f"Warning: {self.name} holds no posts, so nothing was learned.")


def _size_and_times(file: str) -> tuple[int, int, int]:
    stat = Path(file).stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _reading_conditions(reading: ReadOptions, folder_digest: str | None) -> dict[str, object]:
    """What decides the events besides the file's own bytes."""
    conditions = asdict(reading) | {"folder": folder_digest}
    if reading.vocabulary:
        conditions["vocabulary"] = _size_and_times(reading.vocabulary)
    return {name: value for name, value in conditions.items() if value or name not in _CONDITIONS_ONLY_IF_SET}


def _readable_events(file: str, site: str, reading: ReadOptions) -> Iterator[Event]:
    """Bad rows and faults are passed over, since the replay itself reports them."""
    with suppress(InvalidInput), PostFile(file, site, reading) as rows:
        yield from (row for row in rows if not isinstance(row, BadRow))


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
