"""Documents whose words, speakers or rows could be read as something else."""

import pytest

from erstwhile.files.readers import files_under, read
from erstwhile.model.errors import Refused
from erstwhile.model.secrets import scrub
from tests.files.readers.test_document_formats import NAV, epub, needs_extra, pdf, said, word, written, zipped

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
        ("nom,ville,avis\nAna,Faro,bon", "nom: Ana; ville: Faro; avis: bon"),
        ("Bois,Couleur\nchêne,brun", "Bois: chêne; Couleur: brun"),
        ("Land,2023,2024\nPeru,14,15", "Land: Peru; 2023: 14; 2024: 15"),
        ("Shop,Q1,Q2\nNorth,14,15", "Shop: North; Q1: 14; Q2: 15"),
    ],
)
def test_a_header_names_its_columns(tmp_path, table, row):
    assert said(written(tmp_path / "a.csv", table))[0][1].endswith(f"\n{row}")


def test_xml_keeps_its_text_under_its_names(tmp_path):
    settings = '<?xml version="1.0" encoding="koi8-r"?><port id="a"><name>Причал</name><crane tons="4"/></port>'

    assert said(written(tmp_path / "a.xml", settings.encode("koi8-r"))) == [
        ("", "port (id: a)\n name: Причал\n crane (tons: 4)")
    ]


def test_a_feed_and_a_manual_are_cited_by_their_titles(tmp_path):
    feed = """<rss><channel><title>Quay</title><item><title>Fish & chips</title>
    <description><![CDATA[<p>Open&nbsp;<b>late</b></p>]]></description></item></channel></rss>"""
    manual = """<book><info><title>Boats</title></info><chapter><title>Oars</title>
    <para>Pull <emphasis>hard</emphasis>&mdash;twice<footnote><para>Or more.</para></footnote></para>
    </chapter></book>"""

    assert said(written(tmp_path / "a.rss", feed))[-1] == (
        "Quay > Fish & chips",
        "item\n   title: Fish & chips\n   description: Open late",
    )
    assert said(written(tmp_path / "a.xml", manual))[-1] == (
        "Boats > Oars",
        "chapter\n  title: Oars\nPull hard—twice Or more.",
    )


def test_xml_expands_no_entity(tmp_path):
    other = written(tmp_path / "other.txt", "unseen")
    text = f'<!DOCTYPE x [<!ENTITY a "unseen"><!ENTITY b SYSTEM "{other.as_uri()}">]><x y="&a;">&a; &b; &lt;</x>'

    assert said(written(tmp_path / "a.xml", text)) == [("", "x (y: &a;): &a; &b; <")]


@pytest.mark.parametrize(
    ("text", "cause"), [("<a>\n<b></a>", "well-formed.*line 2"), ("<a>" * 101 + "</a>" * 101, "deeper than 100")]
)
def test_bad_xml_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(Refused, match=cause):
        said(written(tmp_path / "a.xml", text))


def test_the_xml_of_a_build_is_read_only_by_name(tmp_path):
    folder = tmp_path / "code"
    folder.mkdir()
    build = written(folder / "pom.xml", '<?xml version="1.0"?><!-- a --><project><name>quay</name></project>')
    notes = written(folder / "notes.xml", "<notes>Tar the hull.</notes>")

    assert list(files_under(folder)) == [notes]
    assert list(files_under(build)) == [build]
    assert said(build) == [("", "project\n name: quay")]


def test_the_pieces_of_an_unknown_package_are_not_documents(tmp_path):
    with pytest.raises(Refused, match="without a file of a known format"):
        list(read(zipped(tmp_path / "a.vsdx", {"[Content_Types].xml": "<Types/>", "visio/pages.xml": "<Pages/>"})))


@needs_extra
def test_a_pdf_has_whole_words_and_rows_and_counts_its_unread_pages(tmp_path):
    prose = "The keeper climbed to the top of the light-) Tj 0 -14 Td (house and lit the lamp as on every night."
    table = "oak) Tj 200 0 Td (18) Tj -200 -14 Td (ash) Tj 200 0 Td (7"
    [source] = read(pdf(tmp_path / "a.pdf", prose, "", r"\001\002\003\004", table))

    assert [(part.locator, part.text.strip()) for part in source.parts] == [
        ("page 1", "The keeper climbed to the top of the lighthouse and lit the lamp as on every night."),
        ("page 4", "oak | 18\nash | 7"),
    ]
    assert sum(source.skipped.values()) == 2


@needs_extra
def test_word_keeps_a_word_that_has_furigana(tmp_path):
    ruby = "<w:ruby><w:rt><w:r><w:t>みなと</w:t></w:r></w:rt><w:rubyBase><w:r><w:t>港</w:t></w:r></w:rubyBase></w:ruby>"

    assert said(word(tmp_path / "a.docx", f"a_b</w:t>{ruby}<w:t>の船"))[0][1].endswith("a_b港の船")


@needs_extra
def test_cells_keep_their_values(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [["007", "NA", 5, 5, 1234567.891], ["008", "SE", None, 6, 0.25]]:
        book.active.append(row)
    book.active["E2"].number_format = "0%"
    book.save(tmp_path / "a.xlsx")

    assert said(tmp_path / "a.xlsx") == [("Sheet", "007; NA; 5; 5; 1234567.891\n008; SE; 6; 25%")]


@pytest.mark.parametrize(
    "setting",
    [
        "<password>{}</password>",
        '<db user="a" password="{}"/>',
        '<add key="password" value="{}"/>',
        '<property name="db.password">{}</property>',
        "<name>db.password</name><value>{}</value>",
    ],
)
def test_a_secret_in_xml_is_still_known_as_one(tmp_path, setting):
    [(_, text)] = said(written(tmp_path / "a.xml", f"<app>{setting.format('Zk29dkQz81LmPq')}</app>"))

    assert "Zk29dkQz81LmPq" in text
    assert "Zk29dkQz81LmPq" not in scrub(text).text
