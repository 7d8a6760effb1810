"""The reference tables of docs/operations.md say what the code does."""

import re

from tagstream_services.cli.run import run
from tests.deploy.files import ROOT, defined_metrics


def rows(prefix):
    lines = re.findall(rf"^\| (`{prefix}.*) \|$", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    return [[cell.strip(" `") for cell in line.split("|")] for line in lines]


def test_the_settings_are_those_of_the_command_line():
    defaults = {option.envvar: option.to_info_dict()["default"] for option in run.params if option.envvar}
    assert {variable: default for variable, default, _ in rows("TAGSTREAM_")} == {
        variable: "" if default is None else str(default).lower() if default is False else str(default)
        for variable, default in defaults.items()
    }


def test_the_metrics_are_those_that_are_defined():
    listed = {name: (kind, re.findall(r"\w+", labels)) for name, kind, labels, _ in rows("tagstream_")}
    assert listed == defined_metrics()
