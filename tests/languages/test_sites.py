"""Suggestions on sites of several languages. The posts are model-written."""

import pytest

from tagstream_services.api import Site


@pytest.fixture
def taught(tmp_path):
    with Site(state=tmp_path) as site:

        def teach(language, posts):
            site.configure(language=language)
            site.learn([{"id": text, "text": text, "tags": [tag]} for text, tag in posts.items()], keep_order=True)
            return site

        yield teach


POSTS = {
    "ru": {"Сколько варить картошку": "овощи", "Настройка домашнего роутера": "сеть", "Замена шины": "авто"},
    "fr": {"Réussir une crème brûlée": "dessert", "Changer l'huile du moteur": "voiture", "Un bon lit": "maison"},
    "hi": {"बच्चों की किताबें": "पढ़ाई", "चावल कैसे पकाएँ": "रसोई", "गाड़ी की मरम्मत": "वाहन"},
    "zh": {"如何做红烧肉": "烹饪", "电脑无法开机": "硬件", "用Python读取文件": "编程"},
    "ja": {"味噌汁の作り方": "料理", "パソコンが起動しない": "故障", "Pythonでファイルを読む": "開発"},
    "ko": {"김치를 담그는 방법": "요리", "컴퓨터가 켜지지 않아요": "고장", "Python으로 파일 읽기": "개발"},
    "th": {"วิธีทำต้มยำกุ้ง": "อาหาร", "คอมพิวเตอร์เปิดไม่ติด": "ซ่อม", "อ่านไฟล์ด้วยPython": "โปรแกรม"},
}
QUESTIONS = [
    ("ru", "Блюда с картошкой", "овощи"),
    ("ru", "Проблемы с роутерами", "сеть"),
    ("fr", "Des cremes trop liquides", "dessert"),
    ("fr", "Quelle huile choisir", "voiture"),
    ("hi", "नई किताब", "पढ़ाई"),
    ("zh", "红烧肉太咸了", "烹饪"),
    ("ja", "古いパソコンを売る", "故障"),
    ("ko", "김치가 너무 짜요", "요리"),
    ("th", "ต้มยำใส่อะไรบ้าง", "อาหาร"),
]
UNSPACED = [question for question in QUESTIONS if question[0] in ("zh", "ja", "ko", "th")]


@pytest.mark.parametrize(("language", "text", "tag"), QUESTIONS)
def test_another_form_of_a_learned_word_gets_its_tag(taught, language, text, tag):
    assert taught(language, POSTS[language]).suggest(text).tags[:1] == [tag]


@pytest.mark.parametrize(("written_in", "text", "tag"), UNSPACED)
@pytest.mark.parametrize("language", ["xx", "fr"])
def test_a_script_without_spaces_works_on_a_site_of_another_language(taught, language, written_in, text, tag):
    assert taught(language, POSTS[written_in]).suggest(text).tags[:1] == [tag]


@pytest.mark.parametrize(
    ("written_in", "text", "tag"),
    [
        ("zh", "红烧肉太咸了", "烹饪"),
        ("ja", "古いパソコンを売る", "故障"),
        ("ko", "쉬운 요리를 찾아요", "요리"),
        ("th", "ร้านอาหารใกล้บ้าน", "อาหาร"),
    ],
)
def test_those_scripts_work_on_an_english_site(taught, written_in, text, tag):
    assert taught("en", POSTS[written_in]).suggest(text).tags[:1] == [tag]


@pytest.mark.parametrize("language", ["zh", "ja", "ko", "th"])
def test_a_latin_word_works_on_a_site_without_spaces(taught, language):
    assert taught(language, POSTS[language]).suggest("python").tags[:1] == [[*POSTS[language].values()][-1]]


def test_reasons_are_words_as_they_were_typed(taught):
    assert taught("ja", POSTS["ja"]).suggest("古いパソコンを売る", explain=True)[0].reasons == ["パソコン"]


@pytest.mark.parametrize(("learned", "asked"), [("habanero", "Habañeros"), ("habañero", "habaneros")])
def test_accents_in_a_text_do_not_matter(taught, learned, asked):
    site = taught("en", {f"Drying a {learned}": "peppers", "Boiling rice": "rice"})
    assert site.suggest(asked).tags[:1] == ["peppers"]


def test_a_word_with_an_accent_spells_a_tag_without(taught):
    site = taught("en", {"A mild green pepper": "jalapeno", "Boiling rice": "rice"})
    assert site.suggest("jalapeño").tags[:1] == ["jalapeno"]


@pytest.mark.parametrize(
    ("language", "spellings", "tags"),
    [
        ("en", ["rose", "rosé", "ROSÉ"], 2),
        ("en", ["Maße", "Masse"], 1),
        ("de", ["Maße", "MAẞE", "Masse", "MASSE"], 2),
        ("tr", ["KIR", "kır"], 1),
        ("tr", ["KİR", "kir"], 1),
        ("tr", ["KIR", "kir"], 2),
    ],
)
def test_the_language_says_which_spellings_are_one_tag(taught, language, spellings, tags):
    site = taught(language, {f"Foto {number}": tag for number, tag in enumerate(spellings)})
    assert len(site.suggest("Foto").tags) == site.status()["tags"] == tags


def test_a_german_text_gets_the_tag_that_it_spells(taught):
    lengths = dict.fromkeys(["Maße für ein Regal", "Welche Maße hat ein Bett"], "Maße")
    weights = dict.fromkeys(["Masse der Sonne", "Masse im Vakuum", "Energie und Masse", "Masse des Lichts"], "Masse")
    site = taught("de", lengths | weights)
    assert site.suggest("Maße des Fensters").tags[0] == "Maße"
    assert site.suggest("Masse des Mondes").tags[0] == "Masse"
    assert site.suggest("Maße des Fensters", tags=["MASSE"]).tags == ["Maße"]
