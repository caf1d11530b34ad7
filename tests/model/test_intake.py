"""A call with too many values is refused before they are parsed or validated."""

import json

import pytest

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.intake import check_size, has_too_many_values

MESSAGE = {"id": "1", "speaker": "user", "text": "a", "at": "2025"}


@pytest.mark.parametrize("messages", [[{}] * (limits.MESSAGES + 1), [[0] * 1_000] * 600, str([0] * 600_000)], ids=len)
def test_too_many_values_are_refused(memory, messages):
    with pytest.raises(Refused, match="at most 500,000 values, and 50,000 in one list"):
        memory.ingest(messages=messages)


def test_the_longest_conversation_is_within_the_limit():
    arguments = {"messages": [MESSAGE] * limits.MESSAGES}

    check_size(arguments)
    assert not has_too_many_values(json.dumps(arguments))


def test_commas_and_brackets_in_text_are_not_values():
    assert not has_too_many_values(json.dumps({"text": '",[{\\' * 200_000}))
