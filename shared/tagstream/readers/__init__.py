"""Posts from files: JSON Lines, CSV, TSV and Stack Exchange's exports, plain or compressed."""

from tagstream.readers.options import ReadOptions
from tagstream.readers.post_file import PostFile
from tagstream.readers.rejects import BadRow, Rejects

__all__ = ["BadRow", "PostFile", "ReadOptions", "Rejects"]
