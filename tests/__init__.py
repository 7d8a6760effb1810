"""A regular package, or the `tests` that wittgenstein installs would hide it."""
