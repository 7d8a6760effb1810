"""Reads posts from files: JSON, tables, workbooks, and the exports of several programs, plain or compressed."""

from tagstream.readers.cells import DateParser
from tagstream.readers.options import ReadOptions
from tagstream.readers.post_file import PostFile
from tagstream.readers.rejects import RejectsFile
from tagstream.readers.rows import BadRow

__all__ = ["BadRow", "DateParser", "PostFile", "ReadOptions", "RejectsFile"]
