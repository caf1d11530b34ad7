import pytest

from erstwhile.model.text.languages import languages_of
from erstwhile.model.text.terms import fold, query_terms
from erstwhile.model.text.word_forms import QueryForms

pytestmark = pytest.mark.no_space


def finds(query, text):
    wanted = query_terms(query)
    return set(wanted) <= QueryForms.of(query, wanted).terms_in(text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("книга", "Книги лежат дома."),
        ("елка", "Купили ёлку."),
        ("књига", "Књиге су на столу."),
        ("λογαριασμος", "Πληρώσαμε τους λογαριασμούς."),
        ("كتاب", "وبالكتاب نبدأ"),
        ("احمد", "قابلت أحمد"),
        ("مدرسه", "ذهبنا إلى المدرسة"),
        ("كتاب", "کتاب‌ها روی میز است"),
        ("מסמך", "שמרנו את המסמכים"),
        ("בירושלים", "ירושלים יפה"),
        ("किताब", "किताबें मेज़ पर हैं"),
        ("किताब", "किताबहरू टेबुलमा छन्"),
        ("քաղաք", "Մենք ապրում ենք քաղաքում"),
        ("புத்தகம்", "புத்தகங்கள் இங்கே உள்ளன"),
        ("Haus", "Die Häuser sind alt."),
        ("Vertrag", "Der Mietvertrag endet bald."),
        ("Steuer", "Die Steuererklärung fehlt."),
        ("cheval", "Les chevaux dorment."),
        ("canción", "Me gustan las canciones."),
        ("reunion", "Las reuniones empiezan tarde."),
        ("gatto", "I gatti dormono."),
        ("informação", "As informações chegaram."),
        ("fiets", "De fietsen staan buiten."),
        ("bil", "Bilarna står ute."),
        ("hund", "Hundene sover på sofaen."),
        ("talo", "Asumme talossa."),
        ("malli", "Mallipohja on tyhjä."),
        ("kitap", "Kitapları masaya koydum."),
        ("ışık", "IŞIKLAR açık kaldı."),
        ("istanbul", "İstanbul'da yaşıyor."),
        ("samochód", "Jedziemy samochodem do pracy."),
        ("kniha", "Knihy leží na stole."),
        ("ház", "A házban lakunk."),
        ("oraș", "Orașele sunt mari."),
        ("baca", "Saya membaca buku itu."),
        ("namas", "Namuose yra šilta."),
        ("raamat", "Raamatud on töölaual."),
        ("etxe", "Etxeak handiak dira."),
        ("Mueller", "Ask Müller about the invoice."),
        ("Müller", "Ask Mueller about the invoice."),
        ("417", "कमरा ४१७"),
        ("9fe12ab", "Reverted 9fe12ab34c56d78e90f1a2b3c4d5e6f708192a3b."),
        ("9FE12AB34C56D7", "Reverted 9fe12ab34c56d78e90f1a2b3c4d5e6f708192a3b."),
        ("9fe12ab34c56d78e90f1a2b3c4d5e6f708192a3b", "Reverted 9fe12ab3."),
        ("1234567", "Reverted 1234567abc56d78e90f1a2b3c4d5e6f708192a3b."),
    ],
)
def test_a_word_is_found_in_another_form(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("9fe12ab9", "Reverted 9fe12ab34c56d78e90f1a2b3c4d5e6f708192a3b."),
        ("9fe12a", "Reverted 9fe12ab34c56d78e90f1a2b3c4d5e6f708192a3b."),
        ("1234567", "Call 1234567890."),
        ("base", "The database is full."),
        ("Sicherung", "Die Versicherung ist teuer."),
    ],
)
def test_a_look_alike_is_not_found(query, text):
    assert not finds(query, text)


@pytest.mark.parametrize(
    "text", ["Ana prefers tabs", "The die is cast in Los Angeles.", "du -sh ./build", "go mod tidy", "MIT license"]
)
def test_english_and_code_are_in_no_other_language(text):
    assert languages_of(text) == ()


def test_a_query_drops_the_function_words_of_its_own_language():
    assert query_terms("Где моя машина?") == ["машина"]
    assert query_terms("Warum will die Katze nicht?") == query_terms("Katze")
    assert query_terms("the war and the hat") == ["war", "hat"]


def test_folding_takes_variants_of_letters_and_digits():
    assert fold("مرکزی ۴۱۷ إسلام") == fold("مركزي ٤١٧ اسلام")
