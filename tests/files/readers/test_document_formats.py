import json
import zipfile
from email.message import EmailMessage
from importlib.util import find_spec

import pytest

from erstwhile.files.readers import read
from erstwhile.model.errors import Refused
from tests.driving import run, run_json

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

needs_extra = pytest.mark.skipif(not find_spec("markitdown"), reason='needs the extra: pip install ".[markitdown]"')

PAGE = """<!DOCTYPE html><html><head><meta charset="windows-1251"><title>Harbour</title>
<style>.gone { display: none } @media print { .screen { display: none } }</style><script>var unseen</script></head>
<body><nav>unseen</nav><h1>Harbour</h1><h2>Ferries</h2><p class="screen">Паром leaves at <b>da</b>wn.
<span hidden>unseen</span><span class="gone">unseen</span><i style="font-size:0">unseen</i><!-- unseen -->
<table><tr><td>Adult<td>4 euros</table><h2>Cranes</h2><p>Two are blue."""
SRT = """1\r\n00:00:01,000 --> 00:00:03,000\r\nAna: The <i>lighthouse</i> needs\r\n \r
2\r\n00:00:03,000 --> 00:00:05,000\r\na new lamp.\r\n\r\n3\r\n00:01:05,000 --> 00:01:07,000\r\nBo: I ordered one.\r\n"""
VTT = "WEBVTT\n\nNOTE unseen\n\n00:01.000 --> 00:02.000\n<v Ana Lima>Fish &amp; chips</v>\n<v Bo>Yes</v>\n"
NOVEL = """The Salt Road\n\nby Mira Voss\n\nChapter 1\nChapter 2\n\nA preface.\n
CHAPTER 1\nThe Mule\n\nThe mule refused the bridge.\n\nCHAPTER 2. Rain\n\nChapter 1 was long ago, and it rained.\n"""
NAV = """<html xmlns="http://www.w3.org/1999/xhtml"><body><nav><ol><li><a href="z%201.xhtml">Setting Out</a></li>
<li><a href="a.xhtml#two">The Glacier</a></li></ol></nav></body></html>"""
NCX = """<ncx><navMap><navPoint><navLabel><text>Setting Out</text></navLabel><content src="z%201.xhtml"/></navPoint>
<navPoint><navLabel><text>The Glacier</text></navLabel><content src="a.xhtml#two"/></navPoint></navMap></ncx>"""
ENTITIES = '<!DOCTYPE x [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><x>&b;</x>'


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def epub(path, contents=NAV, more=None):
    kind = 'properties="nav"' if contents == NAV else 'media-type="application/x-dtbncx+xml"'
    package = f"""<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">
    <metadata><dc:title>North</dc:title><dc:creator>Ida Berg</dc:creator></metadata><manifest>
    <item id="a" href="a.xhtml"/><item id="z" href="z%201.xhtml"/><item id="toc" href="toc" {kind}/></manifest>
    <spine><itemref idref="z"/><itemref idref="a"/></spine></package>"""
    members = {
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="b/c.opf"/></rootfiles></container>',
        "b/c.opf": package,
        "b/toc": contents,
        "b/a.xhtml": '<html><body><p>Then we rowed.</p><p id="two">The crevasse took our sledge.</p></body></html>',
        "b/z 1.xhtml": '<?xml version="1.0"?><html><head><title/><script/></head><body><p>We packed.</p></body></html>',
    }
    return zipped(path, members | (more or {}))


def word(path, text, more=None):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    heading = '<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>Terms</w:t></w:r></w:p>'
    body = (
        f'<w:document xmlns:w="{space}"><w:body>{heading}<w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>'
    )
    return zipped(path, {"word/document.xml": body} | (more or {}))


def pdf(path, *pages):
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    objects.append("<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>")
    for text in pages:
        drawn = f"BT /F 12 Tf 72 700 Td ({text}) Tj ET"
        page = "/Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
        objects += [
            f"<<{page}/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return written(
        path, f"{body}{table}trailer\n<</Root 1 0 R/Size {len(objects) + 1}>>\nstartxref\n{len(body)}\n%%EOF"
    )


def letter(subject, text):
    message = EmailMessage()
    message["From"], message["Subject"], message["Date"] = "Zoë <z@example.org>", subject, "1 May 2022 09:00 +0000"
    message.set_content(f"<p>{text}</p><p hidden>unseen</p>", subtype="html")
    message.add_attachment(b"unseen", maintype="application", subtype="zip")
    return message.as_bytes()


def said(path):
    return [(part.locator, part.text.strip()) for material in read(path) for part in material.parts]


def best(memory, query):
    return memory.search(query)["results"][0]


def test_documents_are_known_by_content_and_found_at_their_place(tmp_path, memory):
    plan = {"title": "Plan", "risks": [{"what": "The quarry may flood", "cost": 12.50}]}
    contents = [PAGE.encode("cp1251"), SRT, NOVEL, json.dumps(plan), letter("Keys", "The spare key is in the shed.")]
    files = [written(tmp_path / f"file{number}", content) for number, content in enumerate(contents)]

    assert run_json("import", *files, epub(tmp_path / "book"))["sources"] == 6

    assert run_json("search", "crevasse sledge")["results"][0]["locator"] == "The Glacier"
    assert best(memory, "Паром dawn")["locator"] == "Harbour > Ferries"
    assert best(memory, "lighthouse lamp")["locator"] == "00:00:01"
    assert best(memory, "mule bridge")["locator"] == "CHAPTER 1 The Mule"
    assert best(memory, "quarry flood")["locator"] == "risks[0]"
    assert "shed" in best(memory, "spare key")["text"]
    assert run_json("import", *files, tmp_path / "book")["sources"] == 0


@pytest.mark.no_space
def test_a_page_gives_only_what_a_person_sees(tmp_path):
    assert said(written(tmp_path / "a.html", PAGE.encode("cp1251"))) == [
        ("Harbour > Ferries", "Harbour\n\nFerries\n\nПаром leaves at dawn.\n\nAdult | 4 euros"),
        ("Harbour > Cranes", "Cranes\n\nTwo are blue."),
    ]


@pytest.mark.parametrize(
    ("content", "turns"),
    [
        (SRT, [("00:00:01", "Ana", "The lighthouse needs a new lamp."), ("00:01:05", "Bo", "I ordered one.")]),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nNo.\n\n00:02.000 --> 00:03.000\nNo.", [("00:00:01", "", "No. No.")]),
        (VTT, [("00:00:01", "Ana Lima", "Fish & chips"), ("00:00:01", "Bo", "Yes")]),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nso\n\n00:02.000 --> 00:03.000\nso\nthen", [("00:00:01", "", "so then")]),
    ],
)
@pytest.mark.no_space
def test_cues_join_into_turns(tmp_path, content, turns):
    [material] = read(written(tmp_path / "a.txt", content))

    assert [(part.locator, part.speaker, part.text) for part in material.parts] == turns


@pytest.mark.no_space
def test_a_cue_with_a_bad_time_code_is_counted(tmp_path):
    [material] = read(written(tmp_path / "a.srt", SRT.replace("00:01:05", "00:01:95")))

    assert material.skipped == {"cues with a bad time code": 1}


@pytest.mark.parametrize("contents", [NAV, NCX], ids=["EPUB 3", "EPUB 2"])
@pytest.mark.no_space
def test_an_epub_follows_its_spine_and_contents(tmp_path, contents):
    [book] = read(path := epub(tmp_path / "a.epub", contents))

    assert (book.type, book.title, book.publisher) == ("book", "North", "Ida Berg")
    assert said(path) == [
        ("Setting Out", "We packed.\n\nThen we rowed."),
        ("The Glacier", "The crevasse took our sledge."),
    ]


@pytest.mark.no_space
def test_books_in_text_and_markdown(tmp_path):
    marked = "---\nauthor: [A, B]\n---\n# Tides\n## Chapter One\nEbb.\n## Chapter Two: Flood\nFlow."
    [novel], [tides] = read(written(tmp_path / "a.txt", NOVEL)), read(written(tmp_path / "a.md", marked))
    [note] = read(written(tmp_path / "b.md", "Chapter 1 is late.\n\nChapter 2 is done.\n\nThat is all."))

    assert (novel.type, novel.title, novel.publisher) == ("book", "The Salt Road", "Mira Voss")
    assert [part.locator for part in novel.parts] == ["", "CHAPTER 1 The Mule", "CHAPTER 2. Rain"]
    assert "".join(part.text for part in novel.parts) == NOVEL
    assert (tides.type, tides.title, tides.publisher) == ("book", "Tides", "A, B")
    assert note.type == "document"


@pytest.mark.no_space
def test_each_letter_of_a_mailbox_is_a_source(tmp_path):
    box = b"".join(b"From z@example.org Sun May  1 09:00:00 2022\n" + letter(name, "Hi") for name in ("One", "Two"))
    one, two = read(written(tmp_path / "a.mbox", box))

    assert (one.title, two.title, one.at) == ("One", "Two", 1_651_395_600 * 10**6)
    assert one.origin != two.origin
    assert "unseen" not in one.parts[0].text


@pytest.mark.no_space
def test_each_value_of_a_table_follows_its_columns_name(tmp_path):
    table = 'Spices\nname;price;note\nSaffron;4,50;"a|b \\_\nc"\n;;\nNaN;1\n'

    assert said(written(tmp_path / "a.csv", table)) == [
        ("", "Spices\nname; price; note\nname: Saffron; price: 4,50; note: a|b \\_ c\nname: NaN; price: 1")
    ]


@pytest.mark.no_space
@pytest.mark.parametrize("above", ["Exported,2025,,\n", "Details,,Values,\n", ""])
def test_a_sparse_row_above_the_header_names_no_column(tmp_path, above):
    table = f"{above}item,shelf,price,left\noak,B4,18,2\nash,a,b,c,d,e,f,g,h\n"

    assert "\nitem: oak; shelf: B4; price: 18; left: 2\n" in said(written(tmp_path / "a.csv", table))[0][1]


REFUSED = {
    "list of chats or records": '[{"id": 1, "log": ["hi"]}]',
    "messages at data.thread": '{"data": {"thread": [{"role": "user", "content": "hi"}]}}',
    "records at rows": json.dumps({"rows": [{"id": number} for number in range(200)]}),
    "over 2 MB": json.dumps({"text": "word " * 500_000}),
    "line 2, column 1": '{"a": 1,\n?}',
    "JSON nests deeper": '{"a":' * 100 + "1" + "}" * 100,
    "deeper than 1,000 elements": "<html>" + "<div>" * 500_000,
    "no visible text": "<html><script>draw()</script></html>",
    "an image": b"\x89PNG\r\n\x1a\n" + bytes(100),
    "before 2007": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600),
    "bad time code": "1\n00:00:99,000 --> 00:01:00,000\nHello\n",
}


@pytest.mark.parametrize("cause", REFUSED)
@pytest.mark.no_space
def test_a_refusal_names_its_cause(tmp_path, cause):
    with pytest.raises(Refused, match=cause):
        said(written(tmp_path / "file", REFUSED[cause]))


@pytest.mark.no_space
def test_locked_and_expanding_archives_are_refused(tmp_path):
    lock = '<encryption><EncryptionMethod Algorithm="http://www.w3.org/2001/04/xmlenc#aes128-cbc"/></encryption>'
    for cause, path in [
        ("DRM", epub(tmp_path / "a.epub", more={"META-INF/encryption.xml": lock})),
        ("XML entities", epub(tmp_path / "b.epub", more={"b/c.opf": ENTITIES})),
        ("XML entities", word(tmp_path / "a.docx", "Hi", {"word/styles.xml": ENTITIES})),
        ("limit of 50 MB", word(tmp_path / "b.docx", " " * 50_000_001)),
    ]:
        with pytest.raises(Refused, match=cause):
            said(path)


def test_a_missing_extra_is_named_with_its_command(tmp_path):
    written(tmp_path / "markitdown.py", "raise ImportError")

    done = run("import", pdf(tmp_path / "a.pdf", "Hi"), "--json", env={"PYTHONPATH": str(tmp_path)}, check=False)

    assert done.returncode == 1
    assert 'pip install ".[markitdown]"' in json.loads(done.stdout)["failed"][0]["error"]


@needs_extra
def test_office_files_are_found_at_their_place(tmp_path, memory):
    import openpyxl
    import pptx

    book, deck = openpyxl.Workbook(), pptx.Presentation()
    book.active.title = "Stock"
    for row in [["Inventory"], ["item", "shelf", "note"], ["walnut planks", "B4"]]:
        book.active.append(row)
    book.save(tmp_path / "sheet")
    for title in ("Welcome", "Penguins migrate"):
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
    deck.save(tmp_path / "deck")
    pdf(tmp_path / "paper", "Preface", "Basalt cools into columns.")
    word(tmp_path / "lease", "The tenant waters the orchids.")

    assert run_json("import", "sheet", "deck", "paper", "lease")["sources"] == 4

    for query, locator in {"walnut": "Stock", "penguins": "slide 2", "basalt": "page 2", "orchids": "Terms"}.items():
        assert best(memory, query)["locator"] == locator
    assert best(memory, "walnut")["text"].strip().endswith("item: walnut planks; shelf: B4")


@needs_extra
@pytest.mark.no_space
def test_a_pdf_without_text_is_refused(tmp_path):
    with pytest.raises(Refused, match=r"scan\.pdf.*no text.*OCR"):
        said(pdf(tmp_path / "scan.pdf", ""))
    with pytest.raises(Refused, match="damaged"):
        said(written(tmp_path / "cut.pdf", "%PDF-1.7 text"))


def test_a_passage_whose_speaker_alone_changed_is_replaced(tmp_path):
    path = tmp_path / "talk.vtt"
    run_json("import", "--no-embed", written(path, VTT))
    run_json("import", "--no-embed", written(path, VTT.replace("Ana Lima", "Ida")))

    assert run("sql", "SELECT speaker FROM passages ORDER BY 1", "--csv").stdout.split()[1:] == ['"Bo"', '"Ida"']
