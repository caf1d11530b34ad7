import pytest

from erstwhile.recall.state.vocabulary import is_open
from tests.driving import revise, store


def still_open(memory, stored):
    with memory.session.space().view() as view:
        return is_open(view, view.record(stored["id"]))


@pytest.mark.parametrize("fields", [{"status": "Dropped"}, {"answer": "Postgres."}])
def test_a_questions_own_fields_close_it(memory, fields):
    question = store(memory, "Which database?", type="question")
    assert still_open(memory, question)

    revise(memory, question["id"], "amend", fields=fields)
    assert not still_open(memory, question)


def test_a_question_opens_again_when_its_answer_was_never_true(memory):
    question = store(memory, "Which database?", type="question")
    decision = store(memory, "We use Postgres.", type="decision", fields={"answers": question["id"]})
    assert not still_open(memory, question)

    revise(memory, decision["id"], "retract")
    assert still_open(memory, question)


def test_only_types_with_an_open_state_are_ever_open(memory):
    assert still_open(memory, store(memory, "Faster reviews", type="need"))
    assert not still_open(memory, store(memory, "Reviews are slow."))
