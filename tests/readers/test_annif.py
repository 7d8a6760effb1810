import gzip
import json

import pytest

from tagstream.errors import InvalidInput
from tagstream.readers import BadRow, PostFile, ReadOptions

POTS, SHIPS = "http://example.org/p1", "http://example.org/p2"
LABEL = "http://www.w3.org/2004/02/skos/core#prefLabel"
TSV = f"Title\t<{POTS}> <{SHIPS}>\n"
VOCABULARIES = {
    "a.tsv": f"\ufeff<{POTS}>\tpots\t12.3\r\n\r\n{SHIPS}\tships\r\n<http://example.org/old>\r\n",
    "a.csv": f"uri,notation,label_fi,label_en\n{POTS},,,pots\n{SHIPS},,laivat,ships\n",
    "a.ttl": f'<{POTS}> <{LABEL}> "pots"@en, "ruukut"@fi .\n<{SHIPS}> <{LABEL}> "ships"@en .',
    "a.rdf": '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
    f' xmlns:s="{LABEL.removesuffix("prefLabel")}"><s:Concept r:about="{POTS}" s:prefLabel="pots"/>'
    f'<s:Concept r:about="{SHIPS}"><s:prefLabel xml:lang="en">ships</s:prefLabel></s:Concept></r:RDF>',
}


@pytest.fixture
def vocabulary(tmp_path):
    def write(name="a.tsv", content=None):
        content = (VOCABULARIES[name.removesuffix(".gz")] if content is None else content).encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    "content",
    [
        f"Title\t{POTS} {SHIPS}",
        f"subject_uris,publisher,text\n<{POTS}> {SHIPS},Someone,Title\n",
        json.dumps({"text": "Title", "metadata": {}, "subjects": [{"uri": POTS}, {"uri": SHIPS}]}),
        json.dumps([{"metadata": {"title": "Title"}, "subjects": [{"uri": POTS}, {"uri": SHIPS}]}]),
    ],
)
def test_each_form_gives_the_same_post(read, content):
    [post] = read(TSV)
    assert (post.text, post.tags.names) == ("Title", [POTS, SHIPS])
    assert read(content) == [post]


@pytest.mark.parametrize("text", ["<i>Pots</i>", "{Pots}", '"Pots', "[Pots]", "title, tags"])
def test_the_first_text_may_look_like_another_format(posts, text):
    assert posts(f"{text}\t<{POTS}>\n")[0][1:] == (text, [POTS])


def test_a_table_with_a_header_is_not_taken_for_a_corpus(posts):
    assert posts(f"Source\t{SHIPS}\ntitle\ttags\na\t{POTS}\n")[0][1:] == ("a", [POTS])


def test_lines_that_are_no_documents(read):
    no_subjects, _, no_tab, two_tabs = read(f"Pots\t\n{TSV}\nNo tab\nTwo\ttabs\t<{POTS}>\n")
    assert no_subjects.tags.names == []
    assert (no_tab.line, two_tabs.line) == (4, 5)
    assert [post.text for post in read("Pots\nShips\n", format="annif", learning=False)] == ["Pots", "Ships"]


@pytest.mark.parametrize(
    "form", ["{}\t<{}>\n", "text,subject_uris\n{},{}\n", '{{"text":"{}","metadata":{{}},"subjects":[{{"uri":"{}"}}]}}']
)
def test_a_long_text_is_a_body(read, form):
    [post] = read(form.format("word " * 300_000, POTS))
    assert (post.text, post.body[:9], post.tags.names) == ("", "word word", [POTS])


@pytest.mark.parametrize(
    "content",
    [
        f"document_id,title,text,subject_uris\nd1,Pots,From a lake,{POTS}\n",
        json.dumps(
            {"document_id": "d1", "text": "From a lake", "metadata": {"title": "Pots"}, "subjects": [{"uri": POTS}]}
        ),
    ],
)
def test_an_id_and_a_title(read, content):
    [post] = read(content)
    assert (post.id, post.text, post.body) == ("d1", "Pots", "From a lake")


@pytest.mark.parametrize("name", [*VOCABULARIES, "a.tsv.gz", "a.ttl.gz"])
def test_a_vocabulary_changes_the_tags_and_not_the_id(posts, vocabulary, name):
    assert posts(TSV, vocabulary=vocabulary(name)) == [(posts(TSV)[0][0], "Title", ["pots", "ships"])]


def test_json_lines_with_nothing_but_uris_need_their_vocabulary(posts, notes, vocabulary):
    content = json.dumps({"text": "Title", "subjects": [{"uri": POTS}]})
    assert "nothing was learned. Not read: 'subjects'" in notes(content)
    assert "give its --vocabulary FILE" in notes(content)
    assert posts(content, vocabulary=vocabulary("a.tsv.gz"))[0][1:] == ("Title", ["pots"])


def test_a_vocabulary_goes_before_a_subjects_own_label(posts, vocabulary):
    content = json.dumps({"text": "a", "subjects": [{"uri": POTS, "label": "jars"}, {"label": "maps"}]})
    [(post_id, _, tags)] = posts(content)
    assert tags == ["jars", "maps"]
    assert posts(content, vocabulary=vocabulary()) == [(post_id, "a", ["pots", "maps"])]


def test_a_vocabulary_names_rejected_tags_too(read, vocabulary):
    [post] = read(json.dumps({"id": 1, "text": "a", "rejected_tags": [POTS]}), vocabulary=vocabulary())
    assert post.rejected_tags.names == ["pots"]


def test_languages_and_unknown_uris(posts, notes, vocabulary):
    assert posts(TSV, vocabulary=vocabulary("a.csv"), vocabulary_language="fi")[0][2] == ["pots", "laivat"]
    assert "labels in 'en' were used" in notes(TSV, vocabulary=vocabulary("a.csv"))
    assert "stay URIs: 1. The first is urn:x." in notes(TSV + "b\t<urn:x>", vocabulary=vocabulary())
    assert "--vocabulary FILE" in notes(TSV)
    with pytest.raises(InvalidInput, match="no labels in 'sv', only in 'en', 'fi'"):
        posts(TSV, vocabulary=vocabulary("a.csv"), vocabulary_language="sv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,name\n", "must have a URI"),
        ("a.csv", "uri,label_en\n", "no labels"),
        ("a.ttl", "<a> b", "SKOS"),
        ("a.rdf", '<!DOCTYPE r [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><r/>', "entities"),
    ],
)
def test_a_bad_vocabulary_is_named(read, vocabulary, name, content, message):
    with pytest.raises(InvalidInput, match=f"cannot read the vocabulary .*{message}"):
        read(TSV, vocabulary=vocabulary(name, content))


def test_a_folder(tmp_path, vocabulary):
    files = {
        "a.1.txt": "\ufeffOn pots",
        "a.1.tsv": f"<{POTS}>\tjars\t0.9\n<urn:x>\tmaps\n",
        "b.txt": "On ships",
        "b.key": "ships\r\nsails\r\n",
        "c.txt": "On both",
        "c.json": json.dumps({"metadata": {"title": "Both"}, "subjects": [{"uri": SHIPS}]}),
        "d.json": json.dumps({"document_id": "x", "text": "Whole", "subjects": [{"uri": POTS}]}, indent=2),
        "e.txt": "No subjects",
        "f.json": "{",
        "g.txt": " ",
        "h.tsv": "No text",
        "a.1.pdf": "",
    }
    (folder := tmp_path / "corpus").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content.encode())
    with PostFile(str(folder), "cooking", ReadOptions(vocabulary=vocabulary())) as file:
        rows = [
            file.place(row) if isinstance(row, BadRow) else (row.id, row.text, row.body, row.tags.names) for row in file
        ]
        assert file.position == file.size
    assert rows == [
        ("a.1", "", "On pots", ["pots", "maps"]),
        ("b", "", "On ships", ["ships", "sails"]),
        ("c", "Both", "On both", ["ships"]),
        ("x", "", "Whole", ["pots"]),
        ("e", "", "No subjects", []),
        "f.json",
        "g.txt",
    ]
    assert file.summary.skipped.total() == 2
