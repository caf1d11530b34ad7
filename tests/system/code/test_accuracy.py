"""The ways in which people state values, and the changes that are easily misread."""

import pytest

from erstwhile.model.code.anchors import Evidence
from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.repository import open_repository
from tests.system.code.asking import PARSER, Project, imported, started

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


def test_a_word_that_a_translation_file_still_holds_is_not_gone(tmp_path):
    project = started(tmp_path, {"check.sh": "grep plural_forms *.po\n", "de.po": '"plural_forms: 2"\n'})
    said = project.say("Leave `plural_forms` alone.")
    project.commit({"check.sh": None}, when="2026-03-04")

    assert project.told(said) == []


def test_a_plain_word_that_was_never_defined_is_not_gone_while_a_file_uses_it(tmp_path):
    project = started(tmp_path, {"a.py": 'KEYS = ["domain", "zone"]\n', "b.py": "# Any domain will do.\n"})
    said = project.say("It takes a `domain` and a `zone`.")
    project.commit({"a.py": "KEYS = []\n"}, when="2026-03-04")

    assert project.told(said) == ["zone is gone"]


def test_the_commit_that_tidied_a_test_is_not_blamed(tmp_path):
    project = started(tmp_path, {"a.py": 'KEYS = ["page_title"]\n', "tests/a.yml": "page_title: x\n"})
    said = project.say("Templates get page_title.")
    project.commit({"a.py": "KEYS = []\n"}, when="2026-03-04")
    removal = project.git("rev-parse", "HEAD")
    project.commit({"tests/a.yml": None}, when="2026-03-09")

    [[change]] = project.checkout.changes([said])
    assert (change.kind, change.commit) == ("gone", removal)


def test_a_plan_is_not_anchored_to_what_its_branch_wrote_days_later(tmp_path):
    project = started(tmp_path)
    branch = project.git("branch", "--show-current")
    project.commit({"cache.py": "def warm_cache(): ...\n"}, when="2026-03-05")
    project.commit({"cache.py": None}, when="2026-03-20")

    assert project.told(imported("warm_cache fills it.", branch, "2026-03-02")) == []
    assert project.told(imported("warm_cache fills it.", branch, "2026-03-06")) == ["warm_cache is gone"]


def test_a_missing_blob_hides_only_what_it_may_hold(tmp_path):
    project = started(tmp_path, {"a.py": "def warm_cache(): ...\n", "z.py": "lost_name = 1\n"})
    first = project.git("rev-parse", "HEAD")
    blob = project.git("rev-parse", "HEAD:z.py")
    project.commit({"a.py": None, "z.py": None}, when="2026-03-04")
    lost = project.root / ".git" / "objects" / blob[:2] / blob[2:]
    lost.chmod(0o600)
    lost.unlink()
    repository = open_repository(project.root, tmp_path / "cache")

    assert repository.at(first).files_with("warm_cache", limit=1) == ["a.py"]
    with pytest.raises(CannotTell):
        repository.at(first).files_with("lost_name")
    repository.close()
