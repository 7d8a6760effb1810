"""What a body's terms are. Ledgers store them, so a change here is a change of format."""

import pytest

from tagstream.events import KEPT_BODY_LENGTH
from tagstream.messages_pb2 import TextSettings
from tagstream.text.markup import parse_body
from tagstream.text.posts import PostAnalyzer, summary_of
from tagstream.text.settings import with_defaults

analyze = PostAnalyzer(with_defaults(TextSettings()))


def terms(body, title="rye"):
    return analyze([title], [body]).body_terms[0].split()


@pytest.mark.parametrize(
    "body",
    [
        '<h2>Steps</h2>\n<p>Knead</p><p class="x">well &amp; <a href="https://www.example.org/a?b=c">bake</a></p>'
        "<!-- fill this in --><pre><code>oven.heat(&quot;max&quot;)</code></pre><script>alert(1)</script>",
        "## Steps\nKnead\n\n**well** & [bake](https://www.example.org/a?b=c)\n<!-- fill\nthis in -->\n"
        '```\noven.heat("max")\n```\n![photo](/uploads/a.png)',
        "h2. Steps\r\nKnead\r\n\r\n*well* & [bake|https://example.org/a]\r\n"
        '{code:python}oven.heat("max"){code} !a.png!',
        '**Steps**\nKnead\n[b]well[/b] & [url]https://example.org/a[/url] bake [code]oven.heat("max")[/code]',
    ],
    ids=["HTML", "Markdown", "Jira", "BBCode"],
)
def test_each_markup_gives_the_same_terms(body):
    expected = [
        "knead",
        "well",
        "bake",
        "step",
        "`",
        "`oven",
        "`heat",
        "`max",
        "/example.org",
        "#steps",
        "#steps=knead",
    ]
    assert terms(body) == expected


@pytest.mark.parametrize(
    "text",
    [
        "if a < b and c > d, stop",
        "a List<String> or vector<int>",
        "Hello~~~ you",
        "x <3 y",
        "2 * 3 * 4 [sic] {so} !",
        "AT&T; #1 fan",
    ],
)
def test_plain_text_loses_nothing_to_signs_of_markup(text):
    assert parse_body(text).prose.split() == text.split()


@pytest.mark.parametrize(
    "markup",
    [
        "<script src=a>",
        '<svg width="1"/>',
        "<svg-icon a=b></svg-icon>",
        "<style>p { color: red }</style >",
        "<o:p></o:p>",
        '<span title="a > b" style="color: red">',
        "[CENTER][font=Arial][spoiler]",
        "&#" + "1" * 5000 + ";",
    ],
    ids=lambda markup: markup[:20],
)
def test_odd_markup_gives_no_terms_and_hides_none(markup):
    assert terms(f"rye {markup} bread") == ["rye", "bread"]


def test_the_headings_of_a_template_give_no_words():
    assert terms("# Steps\nknead\n# Result\nflat")[:3] == ["knead", "flat", "#steps"]


def test_a_body_without_words_is_no_body():
    assert terms("<p><br></p>", "Why is it flat?") == []


def test_a_label_with_a_short_answer_is_a_field():
    assert parse_body("Type: <b>Bug</b>\n- **OS:** Linux\n").fields == [("Type", "Bug"), ("OS", "Linux")]


def test_the_title_adds_its_function_words_and_question_mark():
    assert terms("dough", "Why rye?") == ["dough", "_^why", "_^?"]


@pytest.mark.parametrize("body", ["<p>Dense <b>rye</b> bread</p>", "## Dense rye bread"])
def test_a_post_with_only_a_body_has_its_start_for_a_title(body):
    posts = analyze(["", "Dense rye bread"], [body, ""])
    assert posts.terms[0] == posts.terms[1] != ""


def test_an_encoder_reads_the_title_and_the_start_of_the_prose():
    assert summary_of("Rye", "<p>Too\n dense</p><pre>code</pre>") == "Rye\nToo dense"
    assert len(summary_of("Rye", "word " * 3000)) < 700


@pytest.mark.parametrize(
    "part", ["w{} ", "`n{}ame` ", "https://h{}.org ", "\n# h{}\nanswer\n", "x{}", "<a <pre `{} [", "字{}"]
)
def test_the_terms_of_any_body_are_bounded(part):
    found = terms("".join(map(part.format, range(KEPT_BODY_LENGTH)))[:KEPT_BODY_LENGTH])
    assert len(found) < 800
    assert len(" ".join(found)) < 5000
