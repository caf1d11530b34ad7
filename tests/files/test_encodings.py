"""Files that aren't UTF-8 are read right, and named in the report."""

import gzip
import zipfile

import pytest

from erstwhile.files.readers import read
from erstwhile.files.readers.decoding import decode
from erstwhile.files.readers.file import File
from tests.driving import run, run_json
from tests.files.vault.own_vault import OwnVault

pytestmark = pytest.mark.sqlite

ENGLISH = "The release goes out on Tuesday, once the checks have passed.\n"
POLISH = "Spotkanie z Łukaszem przełożono na środę, ponieważ pociąg się spóźnił."
RUSSIAN = "Завтра встреча в городе, не опаздывай"
SENTENCES = [
    ("cp1252", "Zoë’s invoice came to €40."),
    ("cp1252", "It costs £20 a month."),
    ("cp1250", POLISH),
    ("cp1251", RUSSIAN),
    ("koi8_r", RUSSIAN),
    ("cp1253", "Η συνάντηση μεταφέρθηκε για την Τετάρτη το πρωί."),
    ("cp1254", "Çalışma arkadaşım Ayşe bugün dışarıda olacağını söyledi."),
    ("gbk", "会议改到星期三上午，请提前准备材料。"),
    ("big5", "會議改到星期三上午，請提前準備資料。"),
    ("shift_jis", "会議は水曜日の午前に変更になりました。"),
    ("euc_kr", "회의가 수요일 오전으로 변경되었습니다."),
]


def text_of(path):
    return "".join(part.text for source in read(path) for part in source.parts)


@pytest.mark.parametrize("lines_before", [0, 300])
@pytest.mark.parametrize(("encoding", "sentence"), SENTENCES)
def test_one_sentence_tells_the_encoding(tmp_path, encoding, sentence, lines_before):
    text = ENGLISH * lines_before + sentence
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))

    assert text_of(tmp_path / "a.txt") == text


def test_a_line_far_into_a_streamed_file_tells_the_encoding(tmp_path):
    (tmp_path / "a.txt").write_bytes((ENGLISH * 40_000 + RUSSIAN).encode("cp1251"))

    assert list(File(tmp_path / "a.txt").lines())[-1] == RUSSIAN


def test_a_character_that_a_sample_cuts_in_two_is_no_damage(tmp_path):
    (tmp_path / "a.txt").write_text("東京" * 400_000, encoding="utf-8")
    file = File(tmp_path / "a.txt")

    assert file.text() == "東京" * 400_000
    assert not file.read_as


def test_a_table_of_small_numbers_is_not_taken_for_utf_16():
    assert decode(b"".join(number.to_bytes(4, "little") for number in range(70)) + b"name\0size\0" * 20) is None


def test_the_end_mark_of_dos_is_not_binary_data():
    assert decode("Café crème\r\n\x1a".encode("cp1252")) == "Café crème\n\x1a"


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [("iso-8859-5", "iso8859_5", "Да"), ("iso-8859-1", "cp1252", "“€5”"), ("iso-2022-jp", "iso2022_jp", "東京")],
)
def test_a_page_is_read_as_it_declares(tmp_path, label, encoding, text):
    page = f'<html><head><!-- {ENGLISH} --><meta charset="{label}"><!-- {ENGLISH} --></head><p>{text}</p></html>'
    (tmp_path / "a.html").write_bytes(page.encode(encoding))

    assert text_of(tmp_path / "a.html").strip() == text


@pytest.mark.parametrize("declaration", ["", "; charset=koi8-r", "; charset=utf-8", "; charset=unknown-8bit"])
def test_mail_with_raw_bytes_is_read_whatever_it_declares(tmp_path, declaration):
    mail = f"From: a@example.org\nTo: b@example.org\nSubject: {RUSSIAN}\nContent-Type: text/plain{declaration}\n\n"
    (tmp_path / "a.eml").write_bytes((mail + RUSSIAN).encode("koi8_r"))

    assert text_of(tmp_path / "a.eml").count(RUSSIAN) == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_mail_that_an_editor_saved_again_is_mail(tmp_path, encoding):
    (tmp_path / "a.eml").write_text("From: a@example.org\nTo: b@example.org\nSubject: Café\n\nAt noon.\n", encoding)

    assert [source.title for source in read(tmp_path / "a.eml")] == ["Café"]


def test_mail_from_an_old_mac_is_mail(tmp_path):
    (tmp_path / "a.eml").write_bytes(b"From: a@example.org\rTo: b@example.org\rSubject: Keys\r\rIn the shed.\r")

    assert [source.title for source in read(tmp_path / "a.eml")] == ["Keys"]


def test_the_report_names_each_file_that_was_not_unicode(tmp_path, home):
    folder = (tmp_path / "files").resolve()
    folder.mkdir()
    (folder / "plain.txt").write_bytes(POLISH.encode())
    (folder / "wide.txt").write_bytes(RUSSIAN.encode("utf-16"))
    (folder / "polish.txt").write_bytes(POLISH.encode("cp1250"))
    (folder / "torn.txt").write_bytes(RUSSIAN.encode()[:-1])
    with zipfile.ZipFile(folder / "old.zip", "w") as archive:
        archive.writestr("russian.txt", RUSSIAN.encode("cp1251"))

    assert "polish.txt: read as Windows-1250" in run("import", str(folder), "--dry-run").stdout
    assert run_json("import", str(folder), "--no-embed")["not_unicode"] == [
        {"path": str(folder / "old.zip" / "russian.txt"), "encoding": "Windows-1251"},
        {"path": str(folder / "polish.txt"), "encoding": "Windows-1250"},
        {"path": str(folder / "torn.txt"), "encoding": "UTF-8 with damaged bytes"},
    ]


def test_a_sync_reads_and_names_such_a_note_and_leaves_its_file_alone(tmp_path, home):
    with OwnVault(tmp_path / "Notes", home) as vault:
        vault.write("Plain.md", RUSSIAN)
        (vault.root / "Meeting.md").write_bytes(POLISH.encode("cp1250"))

        assert vault.sync()["not_unicode"] == [{"path": "Meeting.md", "encoding": "Windows-1250"}]
        assert vault.memory.fetch("Meeting")["text"] == POLISH
        assert (vault.root / "Meeting.md").read_bytes() == POLISH.encode("cp1250")


@pytest.mark.no_space
def test_a_few_packed_bytes_are_not_taken_for_utf_16():
    for lines in range(1, 40):
        packed = gzip.compress(b"".join(b"%d; shelf %d\n" % (line, line**2) for line in range(lines + 20)), mtime=0)
        assert decode(packed) is None
    assert decode("東京の会議は月曜日です。\n".encode("utf-16-le") * 3) == "東京の会議は月曜日です。\n" * 3
