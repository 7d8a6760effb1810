"""The generated pages are current, and leave nothing out."""

import re

import pytest
from prometheus_client.metrics import MetricWrapperBase

from scripts.write_reference import REFERENCE, pages
from tagstream_services.monitoring import metrics
from tests.release import surface


@pytest.fixture(scope="module")
def generated():
    return pages()


def test_the_committed_pages_are_current(generated):
    assert {name: (REFERENCE / name).read_text("utf-8") for name in generated} == generated, "run `make reference`"


def test_each_flag_and_variable_is_listed(generated):
    page = generated["commands.md"]
    listed = {(flag, not mark) for flag, mark in re.findall(r"^- `(--[\w-]+)[^`]*`(†?)", page, re.MULTILINE)}
    defined = {
        (flag, "variables" in option and flag != "--secret")
        for command in surface.commands().values()
        for flag, option in command.items()
        if flag.startswith("--") and flag not in ("--help", "--version")
    }
    assert listed == defined
    assert "TAGSTREAM_WEBHOOK_SECRET" in page  # the one variable that is not named after its flag


def test_each_metric_has_the_type_that_the_page_infers_from_its_name():
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            assert (metric._type == "histogram") == metric._name.endswith("_seconds")
            assert metric._type in ("counter", "histogram", "gauge")
