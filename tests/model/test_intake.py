"""A call of the wrong shape is told the right one, once, and one with too many values is refused at once."""

import json

import pytest

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.requests.validation import check_size, has_too_many_values, validate_request
from erstwhile.model.requests.writes import Ingest, NewMemory, Remember, Revise

pytestmark = pytest.mark.no_space


def refusal(model, **arguments):
    with pytest.raises(Refused) as refused:
        validate_request(model, arguments)
    return str(refused.value)


def test_the_known_names_are_listed_once_after_the_unknown_ones():
    said = refusal(NewMemory, text="Ana sails.", colour="red", weight=2)

    assert said.startswith("Unknown argument `colour`. Unknown argument `weight`. Known: text, type, ")
    assert said.count("Known") == 1


@pytest.mark.parametrize(
    ("model", "arguments", "shape"),
    [
        (Remember, {"text": "Ana sails."}, '"memories": [{"text": ...}]'),
        (Revise, {"id": "a", "action": "retract"}, '"revisions": [{"id": ...}]'),
        (NewMemory, {"text": "Ana sails.", "quote": "I sail"}, '"evidence": [{"quote": ...}]'),
        (NewMemory, {"role": "user", "content": "I sail"}, '`ingest`, as "messages": [{"speaker": "user"'),
        (Remember, {"messages": [{"role": "user", "content": "I sail"}]}, '`ingest`, as "messages": [{"speaker"'),
    ],
)
def test_a_value_in_the_wrong_place_is_shown_its_place(model, arguments, shape):
    assert refusal(model, **arguments).count(shape) == 1


def test_a_mistake_that_every_turn_repeats_is_named_once():
    assert refusal(Ingest, messages=[{"role": "user", "content": "I sail"}] * 300) == (
        "`messages[0].text` is required, as in 299 more items. "
        "Unknown argument `messages[0].role`, as in 299 more items. "
        "Unknown argument `messages[0].content`, as in 299 more items. "
        'A message is {"speaker": "user", "text": "..."}.'
    )


def test_each_wrong_value_is_named():
    said = refusal(Ingest, messages=[{"text": "a", "at": "1/2/2024"}, {"text": "b", "at": "today"}])

    assert '`messages[0].at`: "1/2/2024" is ambiguous' in said and '`messages[1].at`: "today" is relative' in said


MESSAGE = {"id": "1", "speaker": "user", "text": "a", "at": "2025"}


@pytest.mark.parametrize("messages", [[{}] * (limits.MESSAGES + 1), [[0] * 1_000] * 600, str([0] * 600_000)], ids=len)
def test_too_many_values_are_refused(messages):
    assert "at most 500,000 values" in refusal(Ingest, messages=messages)


def test_the_longest_conversation_is_within_the_limit():
    arguments = {"messages": [MESSAGE] * limits.MESSAGES}

    check_size(arguments)
    assert not has_too_many_values(json.dumps(arguments))


def test_commas_and_brackets_in_text_are_not_values():
    assert not has_too_many_values(json.dumps({"text": '",[{\\' * 200_000}))
