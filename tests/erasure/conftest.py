from tests.replay.conftest import in_an_empty_folder, no_grace  # noqa: F401
