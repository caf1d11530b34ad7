"""The declarations of the tools."""

from typing import get_type_hints

import pytest

from erstwhile import Memory
from erstwhile.app.tools import TOOLS


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_has_a_method_and_a_handler_that_takes_its_request(name):
    tool = TOOLS[name]

    assert callable(getattr(Memory, name))
    assert get_type_hints(tool.load_handler())["request"] is tool.arguments
