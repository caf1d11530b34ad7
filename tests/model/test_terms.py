import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erstwhile.model.text.terms import VERSION, contains, fold, literals, query_terms, terms

pytestmark = pytest.mark.no_space

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
awkward_text = st.text(st.characters()) | st.text("aAsn1_-./:#+@'\" \n\0\ud800é\u0301ß猫น้ำ🎉")


def test_irregular_forms_meet_their_base() -> None:
    assert terms("She bought what the children went for") == terms("She buys what the child goes for")


def test_other_terms_need_another_version() -> None:
    assert (VERSION, " ".join(terms("The cats' userName isn't in src/main.py, Zoë's C++ 東京 🎉"))) == (
        3,
        "the cat usernam user name isnt in src/main.py src main.py main py zoe c++ 東京 東 京 🎉",
    )


@pytest.mark.parametrize(
    ("query", "document"),
    [
        ("running", "She runs daily"),
        ("James", "James’s bike"),
        ("da nang", "Flew to Đà Nẵng."),
        ("obrien", "Ask O'Brien"),
        ("école", "à l'ecole"),
        ("USA", "the U.S.A."),
        ("Acme", "Acme™"),
        ("reset", "ERR_CONN_RESET"),
        ("err_conn_reset", "(ERR_CONN_RESET)"),
        ("main.py", "see src/app/main.py:12"),
        ("4417", "#4417"),
        ("#4417", "acme/api#4417"),
        ("1.2.3", "v1.2.3"),
        ("user name", "userName"),
        ("server", "HTTPServer"),
        ("github", "GitHub"),
        ("C++", "C/C++17"),
        ("C#", "C#/.NET"),
        ("The Who", "I saw The Who."),
        ("猫", "我的猫很可爱"),
        ("北京", "我住在北京市"),
        ("python", "我用Python写代码"),
        ("ガス", "都市ｶﾞｽを使う"),
        ("서울", "나는 서울에서 산다"),
        ("น้ำ", "ฉันดื่มน้ำทุกวัน"),
        ("ភាសា", "ខ្ញុំរៀនភាសាខ្មែរ"),
        ("किताब", "यह किताब है।"),
        ("👍", "great👍🏽!"),
        ("❤", "❤️"),
    ],
)
def test_a_document_has_every_term_of_a_query_for_it(query: str, document: str) -> None:
    assert set() < set(query_terms(query)) <= set(terms(document))


@pytest.mark.parametrize(
    ("query", "document"),
    [
        ("C", "C++ and C#"),
        ("C++", "C and C#"),
        ("C#", "C and C++"),
        ("shell", "she'll"),
        ("京都", "東京"),
        ("ガス", "カス"),
        ("कम", "काम"),
        ("🇵🇹", "🇹🇵"),
    ],
)
def test_look_alikes_share_no_term(query: str, document: str) -> None:
    assert not set(query_terms(query)) & set(terms(document))


def test_a_question_finds_a_word_of_one_ideograph() -> None:
    assert "猫" in query_terms("我的猫叫什么")


def test_a_query_drops_stop_words_and_repeats() -> None:
    assert query_terms("What's the plan, and why don't we have plans?") == ["plan"]
    assert query_terms("Is Will in the US in May?") == ["will", "us", "may"]
    assert query_terms("?!") == []


def test_long_paths_stay_apart() -> None:
    assert terms("folder/" * 20 + "one")[0] != terms("folder/" * 20 + "two")[0]


def test_folding_takes_case_accents_and_form() -> None:
    assert fold("Đà Nẵng, Straße, İzmir, Łódź, ＡＢＣ, ﬁn") == "da nang, strasse, izmir, lodz, abc, fin"


@pytest.mark.parametrize("word", ["น้ำดื่ม", "किताबें", "がぎパン", "서울"])
def test_folding_keeps_marks_that_spell_the_word(word: str) -> None:
    assert fold(word) == fold(unicodedata.normalize("NFKD", word)) == word


@pytest.mark.parametrize(
    "thing",
    ["ERR_CONN_RESET", "C++", "C#", "foo.bar-baz", "#4417", "src/app/main.py", "v1.2.3", "camelCase", "PROJ-12"],
)
def test_an_identifier_is_a_literal(thing: str) -> None:
    assert literals(f"What about {thing}? Or {thing}'s author, or {thing}.") == [thing.lower()]


def test_a_quoted_phrase_is_a_literal() -> None:
    assert literals("Who said “Ship  It” or 'no way' of `git gc`?") == ["ship it", "no way", "git gc"]


def test_prose_has_no_literals() -> None:
    assert literals("A well-known 3-year-old, e.g. Ana's, isn't up...at 10am and/or 5 p.m. in the U.S.") == []


@pytest.mark.parametrize(
    ("text", "literal", "expected"),
    [
        ("fixed #4417.", "#4417", True),
        ("fixed #4417", "#441", False),
        ("#4417 and #441", "#441", True),
        ("c++ or c#", "c", False),
        ("c/c++", "c++", True),
        ("objc++", "c++", False),
        ("src/app/main.py", "main.py", True),
        ("domain.py", "main.py", False),
        ("v1.2.3", "v1.2", False),
        ("v1.2.3", "2.3", False),
        ("err_conn_reset", "err_conn", False),
        ("just ship\n  it", "ship it", True),
        ("我住在北京市", "北京", True),
        ("किताबें", "किताब", False),
        ("anything", " ", False),
    ],
)
def test_a_literal_counts_only_at_token_boundaries(text: str, literal: str, expected: bool) -> None:
    assert contains(text, literal) is expected


def test_threads_share_the_stemmer() -> None:
    words = [f"{a}{b}{c}walking" for a in "bcdfgh" for b in "aeiou" for c in "klmnprst"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(terms, words)) == [[word.removesuffix("ing")] for word in words]


@seeded
@given(awkward_text)
def test_any_text_gives_terms_that_an_index_can_hold(text: str) -> None:
    for term in terms(text):
        assert 0 < len(term) <= 64
        assert term.encode()
        assert not any(c.isspace() or c in "\"'`\0" or "A" <= c <= "Z" for c in term)


@seeded
@given(awkward_text)
def test_any_text_finds_itself(text: str) -> None:
    assert set(query_terms(text)) <= set(terms(text))
    assert bool(query_terms(text)) == bool(terms(text))
    assert all(literal == fold(literal) for literal in literals(text))
