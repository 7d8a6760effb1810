"""What each release promised, and the tests that hold later commits to it.

`make pin-release` adds a folder to `recorded/`, which is never edited afterwards. The tests make the same observations
as the recorder, and compare them with every folder. Anything may be added, and nothing removed or changed.

The code here uses only the public surface, so that it does not have to change with the internals. Add cases to it
freely, but do not alter a case that a release has recorded.
"""
