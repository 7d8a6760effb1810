"""Reads posts from files: JSON Lines, CSV, TSV and Stack Exchange's exports, plain or compressed."""

from tagstream.readers.cells import DateParser
from tagstream.readers.layout import ReadOptions
from tagstream.readers.post_file import PostFile
from tagstream.readers.rows import BadRow, RejectsFile

__all__ = ["BadRow", "DateParser", "PostFile", "ReadOptions", "RejectsFile"]
