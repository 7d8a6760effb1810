import pytest

from tagstream_services.api import Site


@pytest.mark.parametrize(
    ("language", "title", "tag", "reasons"),
    [
        ("en", "Why is it still so very dense?", "bread", ["dense"]),
        ("en", "WHY SO DENSE", "bread", ["DENSE"]),
        ("en", "Also in the US", "travel", ["US"]),
        ("en", "When is this so?", "this", ["this"]),
        ("de", "Warum ist er noch so klebrig?", "brot", ["klebrig"]),
        ("fr", "Pourquoi est-il dans le four", "pain", ["four"]),
    ],
)
def test_a_function_word_is_no_reason_unless_it_is_the_tag(tmp_path, language, title, tag, reasons):
    with Site(state=tmp_path) as site:
        site.configure(language=language)
        site.learn([{"id": "1", "text": title, "tags": [tag]}, {"id": "2", "text": "Tango", "tags": ["other"]}])
        assert {one.tag: one.reasons for one in site.suggest(title, explain=True)}[tag] == reasons
