import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.clients.setup.config_files import Document
from erstwhile.model.errors import Refused

pytestmark = pytest.mark.no_space

ROUTE, ENTRY = ["servers", "erstwhile"], {"command": 'C:\\Test User\\é "x".exe', "args": ["//", "/*"]}
WORDS = st.text('ab"\\/*,]}é', max_size=4)
VALUES = st.recursive(
    st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=8
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{\n\t"servers": {\n\t\t"a": {} // mine, "quoted\n\t}\n}'),
        ("a.json", '// head\r\n{\r\n  "url": "http://x/*y*/",\r\n  /* } */\r\n}\r\n'),
        ("a.json", '\ufeff{\n    "servers": {\n        "a": [1, 2,],\n    },\n    "z": 1\n}\n'),
        ("a.toml", '# head\r\n[servers.a]\r\ncommand = "x"  # mine\r\n'),
        ("a.toml", 'model = "x"\n\n[servers.a]\ncommand = "x"\n\n[other]\nb = 1\n\n[servers.b]\ncommand = "y"\n'),
    ],
)
def test_an_entry_comes_and_goes_and_the_rest_stays(name, text):
    document = Document(Path(name), text.encode())
    document.put(ROUTE, ENTRY)
    assert Document(Path(name), document.content).get(ROUTE) == ENTRY
    assert document.content.count(b"\r\n") in (0, document.content.count(b"\n"))

    document.drop(ROUTE)
    assert document.content.decode().rstrip() == text.rstrip()


@given(st.dictionaries(WORDS, VALUES, min_size=1), st.sampled_from([None, 0, 2, "\t"]), st.data())
def test_any_member_can_be_replaced_or_dropped(values, indent, data):
    key = data.draw(st.sampled_from(sorted(values)))
    document = Document(Path("a.json"), json.dumps(values, indent=indent).encode())
    document.put([key], ENTRY)
    document.put(["new", 0], 1)
    assert json.loads(document.content) == values | {key: ENTRY, "new": [1]}

    document.drop([key])
    document.drop(["new", 0])
    assert json.loads(document.content) == {name: value for name, value in values.items() if name != key}


@pytest.mark.parametrize("text", ['servers = { a = { command = "x" } }\n', 'servers.a.command = "x"\nb = 1\n', "b = 1"])
def test_toml_in_its_other_forms_keeps_its_meaning(text):
    before, document = Document(Path("a.toml"), text.encode()), Document(Path("a.toml"), text.encode())
    document.put(ROUTE, ENTRY | {"env": {"A": "b"}})
    assert document.get([]) == before.get([]) | {
        "servers": before.table(["servers"]) | {"erstwhile": ENTRY | {"env": {"A": "b"}}}
    }


@pytest.mark.parametrize("content", [b"{", b"[1]", b'{"servers": []}', b'{"a": "\xff"}', b"{} /* open"])
def test_what_is_not_understood_is_refused(content):
    with pytest.raises(Refused, match=r"a\.json"):
        Document(Path("a.json"), content).put(ROUTE, ENTRY)


def test_a_comment_below_the_entry_outlasts_it():
    theirs = "\n# about the next\n[next]\na = 1\n"
    document = Document(Path("a.toml"), f'[servers.erstwhile]\ncommand = "x"\n{theirs}'.encode())
    document.put([*ROUTE, "env", "A"], "b")
    document.drop(ROUTE)
    assert document.content.decode() == theirs
