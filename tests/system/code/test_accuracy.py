"""The ways in which people state values, and the changes that are easily misread."""

import pytest

from erstwhile.model.code.anchors import Evidence
from tests.system.code.asking import PARSER, Project, started

pytestmark = pytest.mark.no_space


@pytest.mark.parametrize(
    ("path", "code", "text"),
    [
        ("a.ts", "export const MAX_LEN: number = 18;", "We keep MAX_LEN at 18."),
        ("a.rs", "pub const MAX_LEN: usize = 18;", "The default is 18 (`MAX_LEN`)."),
        ("a.py", 'size = os.getenv("POOL_SIZE", "18")', "POOL_SIZE defaults to 18"),
        ("a.py", "READ_TIMEOUT = 18", "The timeout is 18 seconds"),
        ("a.sh", 'wait="${WAIT_SECS:-18}"', "WAIT_SECS is 18"),
        ("Dockerfile", "ENV WEB_PORT 18", "WEB_PORT is 18"),
        ("package.json", '{"dependencies": {"react": "^18.2.0"}}', "The app uses React v18."),
    ],
)
def test_a_value_is_found_however_it_is_stated(tmp_path, path, code, text):
    project = started(tmp_path, {path: code})
    said = project.say(text, Evidence(path=path))
    project.commit({path: code.replace("18", "19")}, when="2026-03-04")

    [words] = project.told(said)
    assert words.endswith(" is now 19, not 18")


@pytest.mark.parametrize(
    ("code", "old", "new", "text", "told"),
    [
        ("MAX_N = 3", "3", "5", "We raised MAX_N from 3 last year. MAX_N has 3 callers.", []),
        ("warn(text, UserWarning)", "UserWarning", "None", "It gives a UserWarning", []),
        ("Column(name, primary_key=True)", "primary_key=", "", "Set primary_key", []),
        ('class Origin: ...\nheader = "Origin"', "class Origin: ...", "", "`Origin` is a key", ["Origin is gone"]),
        ("def __del__(self): ...", "def __del__(self): ...", "", "__del__ closes it", ["__del__ is gone"]),
        (
            "def get(url, the_query):\n    send(url, the_query)\ndef put(query): ...",
            "the_query",
            "query",
            "It takes the_query",
            ["the_query was renamed to query"],
        ),
    ],
)
def test_a_change_gets_the_right_words(tmp_path, code, old, new, text, told):
    project = started(tmp_path, {"a.py": code})
    said = project.say(text)
    project.commit({"a.py": code.replace(old, new)}, when="2026-03-04")

    assert project.told(said) == told


def test_a_deletion_is_dated_by_the_definition_and_not_by_a_leftover(tmp_path):
    project = started(tmp_path, {"parser.py": PARSER, "old.py": "print(parse_timestamp(text))"})
    said = project.say("parse_timestamp reads them")
    removal = project.commit({"parser.py": "LIMIT = 1"}, when="2026-03-04")
    project.commit({"old.py": None}, when="2026-03-09")

    [[change]] = project.checkout.changes([said])
    assert (change.kind, change.commit) == ("gone", removal)


def test_a_fetch_alone_refreshes_what_could_not_be_told(tmp_path):
    project = started(tmp_path)
    laptop = Project(project.clone(tmp_path / "laptop").root)
    project.git("switch", "--create", "zones")
    project.commit({"zones.py": "def read_zone(text): ..."}, when="2026-03-02")
    said = project.say("read_zone reads them", when="2026-03-03")
    assert laptop.told(said) == []

    laptop.git("fetch")

    assert laptop.told(said) == ["said on the branch zones, which is not merged here"]
