import pytest

from tagstream.errors import DamagedState
from tagstream.model.features import (
    FEATURE_LIST,
    FEATURES,
    FORMAT_1_FEATURE_LIST,
    KNOWN_LISTS,
    check_feature_list,
    feature_list_id,
)


def test_the_feature_list_is_that_of_format_2_and_starts_with_that_of_format_1():
    """When the list changes, stored weights and messages in flight need a migration."""
    assert FEATURE_LIST == "3dbdee9d"
    assert feature_list_id(dict(list(FEATURES.items())[: KNOWN_LISTS[FORMAT_1_FEATURE_LIST]])) == FORMAT_1_FEATURE_LIST
    assert check_feature_list(FEATURE_LIST, "the weights") == FEATURE_LIST


@pytest.mark.parametrize("found", ["", None])
def test_a_missing_id_is_that_of_format_1(found):
    assert check_feature_list(found, "the weights") == FORMAT_1_FEATURE_LIST


def test_the_id_depends_on_names_order_and_units():
    lists = {"a": 1.0, "b": 2.0}, {"b": 2.0, "a": 1.0}, {"a": 1.0, "c": 2.0}, {"a": 1.0, "b": 0.2}, {"a": 1.0}
    assert len(set(map(feature_list_id, lists))) == len(lists)
    assert feature_list_id({"a": 1}) == feature_list_id({"a": 1.0})


def test_a_mismatch_is_named_in_one_line():
    with pytest.raises(DamagedState, match=f"^the weights of site a: .*other.*{FEATURE_LIST}.$"):
        check_feature_list("other\nline", "the weights of site a")
