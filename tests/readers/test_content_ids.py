import pytest


@pytest.fixture
def ids(posts):
    return lambda *rows: [post[0] for post in posts("title,tags\n" + "\n".join(rows))]


def test_a_sorted_or_extended_file_meets_its_own_posts(ids):
    assert set(ids("Rice,rice", "Bread,bread|oven")) < set(ids("Soup,soup", "Bread,oven|bread", "Rice,rice"))


def test_equal_rows_are_separate_posts(ids):
    assert len(set(ids("Rice,rice", "Rice,rice"))) == 2


def test_another_file_overwrites_nothing(ids):
    assert len({*ids("Rice,rice"), *ids("Rice,water"), *ids("Soup,rice")}) == 3


def test_the_recipe_is_fixed_and_the_same_in_each_format(ids, posts):
    [(from_json, _, _)] = posts('{"text": "Rice", "tags": ["rice"]}')
    assert ids("Rice,rice") == [from_json] == ["9c462a826b0808c452039800-1"]


def test_a_deletion_needs_a_real_id(posts):
    assert posts('{"text": "Rice"}\n{"deleted": true}')[1] == 2
