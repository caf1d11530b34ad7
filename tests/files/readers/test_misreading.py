"""Documents whose words, speakers or rows could be read as something else."""

import pytest

from erstwhile.files.readers import read
from tests.files.readers.test_document_formats import NAV, epub, said, written

pytestmark = pytest.mark.no_space


def subtitles(path, *cues):
    timed = (f"00:{2 * n:02}.000 --> 00:{2 * n + 2:02}.000\n{text}\n\n" for n, text in enumerate(cues))
    [source] = read(written(path / "a.vtt", "WEBVTT\n\n" + "".join(timed)))
    return [(part.speaker, part.text) for part in source.parts]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<ruby>港<rp>(</rp><rt>みなと</rt><rp>)</rp></ruby>の船", "港の船"),
        ("<ruby><rb>漁<rt>ぎょ<rb>船<rt>せん</ruby>だ", "漁船だ"),
        ('The quay<a epub:type="noteref" href="n.xhtml#a">12</a> is old.', "The quay is old."),
        ('Built in 1890<sup><a href="#n">[<b>3</b>]</a></sup>.', "Built in 1890."),
        ('The <a epub:type="noteref" href="#n">old quay</a>', "The old quay"),
        ('The quay<a href="#n">4</a>, see <a href="#s">4</a>', "The quay^4, see 4"),
        ("10<sup>3</sup> on the 1<sup>st</sup>, H<sub>2</sub>O", "10^3 on the 1st, H2O"),
        ('light<span epub:type="pagebreak">17</span>house<span epub:type="pagebreak"/> keeper', "lighthouse keeper"),
        ('light<span class="pagenum">[Pg 17]</span>house', "lighthouse"),
        ("light&shy;house&#8203;s", "lighthouses"),
    ],
)
def test_words_stand_whole(tmp_path, markup, text):
    assert said(written(tmp_path / "a.html", f"<p>{markup}</p>")) == [("", text)]


def test_a_chapters_title_has_no_reading(tmp_path):
    contents = NAV.replace("Setting Out", "<ruby>出<rt>しゅっ</rt></ruby>発")

    assert said(epub(tmp_path / "a.epub", more={"b/toc": contents}))[0][0] == "出発"


def test_subtitles_have_no_readings(tmp_path):
    assert subtitles(tmp_path, "<ruby>港<rt>みなと</rt></ruby>の<ruby>船<rt>ふね</ruby>だ") == [("", "港の船だ")]


@pytest.mark.parametrize(
    "cues",
    [
        ["Welcome.", "Remember: the ferry leaves.", "Thanks."],
        ["Hola.", "Digo: Ven.", "Y vino.", "Digo: Vete.", "Se fue."],
        ["Step 1: Open it.", "Step 2: Close it."],
        ["Achtung: Die Fähre legt ab.", "Danke."],
        ["Hello.", "Paris: A city.", "Rome: Another."],
    ],
)
def test_a_word_before_a_colon_is_no_speaker(tmp_path, cues):
    assert subtitles(tmp_path, *cues) == [("", " ".join(cues))]


@pytest.mark.parametrize(
    ("cues", "turns"),
    [
        (["<v Ana>Note: one\ntwo", "Three"], [("Ana", "Note: one two"), ("", "Three")]),
        (["<v Ana>One</v> <v Bo>Two</v> bang"], [("Ana", "One"), ("Bo", "Two"), ("", "bang")]),
        (["田中：はい。", "佐藤：いいえ。"], [("田中", "はい。"), ("佐藤", "いいえ。")]),
        (
            ["Rain.", "MAN: Stop!", "Why?", "MAN: Now.\n- No."],
            [("", "Rain."), ("MAN", "Stop!"), ("", "Why?"), ("MAN", "Now."), ("", "- No.")],
        ),
        (
            ["Ana: One.", "Note: two.", "Bo: Three.", "Ana: Four.", "Bo: Five.", "Six."],
            [("Ana", "One. Note: two."), ("Bo", "Three."), ("Ana", "Four."), ("Bo", "Five. Six.")],
        ),
    ],
)
def test_a_speaker_lasts_as_far_as_the_evidence(tmp_path, cues, turns):
    assert subtitles(tmp_path, *cues) == turns


@pytest.mark.parametrize(
    "table",
    [
        "Ana,Faro,555-0101\nBo,Oslo,+47 555 0102",
        "Ana,ana@example.org\nBo,bo@example.org",
        "Ana,Faro\nBo,Oslo",
        "oak,B4\nash,AC17",
        "Ana,unknown\nBo,34\nCy,51",
        "Ana,1990,2015\nBo,1985,2011",
        "Revenue,$500\nCosts,$300",
    ],
)
@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_table_without_a_header_gives_plain_rows(tmp_path, table, name, delimiter):
    assert said(written(tmp_path / name, table.replace(",", delimiter))) == [("", table.replace(",", "; "))]


@pytest.mark.parametrize(
    ("table", "row"),
    [
        ("Wer,Telefon\nAna,555-0101", "Wer: Ana; Telefon: 555-0101"),
        ("Name,City\nAna,Faro", "Name: Ana; City: Faro"),
        ("nom,ville\nAna,Faro", "nom: Ana; ville: Faro"),
        ("Land,2023,2024\nPeru,14,15", "Land: Peru; 2023: 14; 2024: 15"),
        ("Shop,Q1,Q2\nNorth,14,15", "Shop: North; Q1: 14; Q2: 15"),
    ],
)
def test_a_header_names_its_columns(tmp_path, table, row):
    assert said(written(tmp_path / "a.csv", table))[0][1].endswith(f"\n{row}")
