"""The English model takes any two texts of another language for alike, which must make no match."""

import pytest

from erstwhile.cli.options import owners_session
from erstwhile.recall.index.embedding import embed_entries
from erstwhile.recall.state.similar import similar
from erstwhile.store.index import Index
from erstwhile.system.embedders.languages import is_foreign, misreads
from tests.recall.pushed import having, pushed, say

pytestmark = pytest.mark.sqlite

# Facts that have nothing to do with each other, a question about the first, and a question about none.
LANGUAGES = {
    "Russian": (
        ["Резервные копии базы хранятся тридцать дней.", "Мария предпочитает зелёный чай.", "Офис закрыт по средам."],
        "Сколько дней хранятся резервные копии?",
        "Почему моя собака боится грозы?",
    ),
    "Greek": (
        ["Τα αντίγραφα ασφαλείας φυλάσσονται τριάντα ημέρες.", "Η Μαρία προτιμά πράσινο τσάι.", "Το γραφείο έκλεισε."],
        "Πόσες ημέρες φυλάσσονται τα αντίγραφα ασφαλείας;",
        "Γιατί ο σκύλος μου φοβάται τις καταιγίδες;",
    ),
    "Korean": (
        ["데이터베이스 백업은 삼십 일 동안 보관합니다.", "마리아는 녹차를 좋아해요.", "사무실은 수요일에 쉰다."],
        "데이터베이스 백업은 며칠 동안 보관합니까?",
        "우리 강아지는 왜 천둥을 무서워할까?",
    ),
    "Polish": (
        [
            "Kopie zapasowe są przechowywane przez trzydzieści dni.",
            "Maria woli zieloną herbatę.",
            "Biuro jest zamknięte.",
        ],
        "Przez ile dni są przechowywane kopie zapasowe?",
        "Dlaczego mój pies boi się burzy?",
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_only_a_related_question_is_answered_and_pushed(memory, language):
    facts, related, unrelated = LANGUAGES[language]
    stored = [say("global", fact) for fact in facts]

    assert not [one for one in stored if one.get("similar")]
    reply = memory.search(related)
    assert "weak" not in reply
    assert reply["results"][0]["text"] == facts[0]
    assert "prompt" in having(stored[0]["id"], pushed("global", related))
    assert "weak" in memory.search(unrelated)
    given = pushed("global", unrelated)
    assert not given["prompt"]
    assert not [one for one in stored if one["id"] in given["topic"]]


def test_a_russian_update_is_shown_beside_what_it_changes(home):
    old = say("global", "Резервные копии базы хранятся тридцать дней.")
    say("global", "Мария предпочитает зелёный чай.")

    new = say("global", "Теперь резервные копии базы хранятся девяносто дней.")

    assert [one["id"] for one in new["similar"]] == [old["id"]]


def test_the_pair_outlasts_embedding_the_newer_claim_first(home):
    old = say("global", "Резервные копии базы хранятся тридцать дней.")
    new = say("global", "Теперь резервные копии базы хранятся девяносто дней.")

    with owners_session() as session:
        space = session.space()
        with space.database.writing() as connection:
            Index(connection).clear_vectors()
            Index(connection).set_state("epoch", "another")
            waiting = Index(connection).unembedded(10)
        for key in waiting:
            embed_entries(space, session.embeddings.model.get(wait=None), [key])

        with space.view() as view:
            assert [one.id for one in similar(view, view.record(new["id"]))] == [old["id"]]


@pytest.mark.parametrize(
    "text", ["kubectl helm rollout", "van rental", "Ana's café order", "San José office", "Who wrote the Привет test?"]
)
def test_names_and_loan_words_leave_a_text_english(text):
    assert not is_foreign(text)


def test_another_model_is_trusted_with_any_language():
    assert misreads("Xenova/all-MiniLM-L6-v2@0123:mean-256", "Где лежат ключи?")
    assert not misreads("folder@0123:mean-128", "Где лежат ключи?")
