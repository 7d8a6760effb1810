"""Passing many arrays to a kernel as one pointer.

numba checks and unpacks each array of each call, which for a whole model takes longer than scoring a post does.
"""

from typing import Any

from numba.core import types
from numba.experimental import structref


@structref.register
class BoxType(types.StructRef):
    pass


class Box(structref.StructRefProxy):
    """Make one inside a kernel, as `Box(contents)`. Only kernels can read its `contents`."""

    contents: Any


structref.define_proxy(Box, BoxType, ["contents"])
