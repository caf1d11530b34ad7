"""What a checkout says of code that was renamed, moved, changed or deleted, and of code that was not."""

import pytest

from erstwhile.model.code.anchors import Evidence
from erstwhile.model.code.wording import describe
from tests.system.code.asking import PARSER, Project, imported, started

pytestmark = pytest.mark.no_space

CLAIM = "Timestamps are parsed by parse_timestamp() in parser.py."
QUOTE = Evidence(path="src/parser.py", quote="def parse_timestamp(text):")
RENAMED = PARSER.replace("parse_timestamp", "read_time")
WITHOUT = PARSER[: PARSER.index("def parse")] + PARSER[PARSER.index("def format") :]
FUNCTION = PARSER[PARSER.index("def parse") : PARSER.index("def format")]


def test_a_renamed_function_and_file_are_told_with_their_commit_until_it_is_reverted(tmp_path):
    project = started(tmp_path, {"src/parser.py": FUNCTION})
    said = project.say(CLAIM, QUOTE)
    assert project.told(said) == []

    renamed = FUNCTION.replace("parse_timestamp", "read_time")
    commit = project.commit({"src/parser.py": None, "src/times.py": renamed}, when="2026-03-04")

    [changes] = project.checkout.changes([said])
    assert [describe(change) for change in changes] == [
        f"parse_timestamp was renamed to read_time ({commit[:7]}, 2026-03-04)",
        f"parser.py was renamed to src/times.py ({commit[:7]}, 2026-03-04)",
    ]
    lines = project.checkout.lines(said, changes[0])
    assert (lines.old_path, lines.old[0]) == ("src/parser.py", "def parse_timestamp(text):")
    assert (lines.new_path, lines.new[0]) == ("src/times.py", "def read_time(text):")
    assert project.told(said, at="2026-03-03") == []
    assert len(project.told(said, at="2026-03-05")) == 2

    project.git("revert", "--no-edit", commit)
    assert project.told(said) == []


def test_a_chain_of_renames_is_followed_into_uncommitted_work(tmp_path):
    project = started(tmp_path)
    said = project.say(CLAIM)
    project.commit({"src/parser.py": RENAMED}, when="2026-03-04")
    assert project.told(said) == ["parse_timestamp was renamed to read_time"]

    project.write({"src/parser.py": PARSER.replace("parse_timestamp", "to_instant")})
    assert project.told(said) == ["parse_timestamp was renamed to to_instant (uncommitted)"]
    project.write({"src/parser.py": PARSER})
    assert project.told(said) == []


def test_a_mention_keeps_no_function_alive_and_a_newcomer_is_no_rename(tmp_path):
    project = started(tmp_path)
    said = project.say(CLAIM)
    newcomer = 'def send_mail(text):\n    """Unlike parse_timestamp."""\n    smtp.send(text)  # parse_timestamp\n\n\n'
    mentions = {
        "CHANGELOG.md": "parse_timestamp() went.",
        "chat.jsonl": '{"text": "parse_timestamp"}',
        "chat.json": '{"text": "now I will call parse_timestamp"}',
        "main.go": "/* like\nparse_timestamp */\npackage main\n",
    }
    project.commit({"src/parser.py": PARSER.replace(FUNCTION, newcomer), **mentions}, when="2026-03-04")

    assert project.told(said) == ["parse_timestamp is gone"]
    assert project.told(imported("We removed parse_timestamp() because it was slow.")) == []


def test_what_never_stood_as_code_anchors_nothing(tmp_path):
    project = started(tmp_path, {"README.md": "Call old_helper().", "a.py": "x = 1  # see other_helper\n"})
    said = project.say("Use old_helper(), other_helper() or pandas.read_csv() from frames.py.")
    project.commit({"README.md": "Nothing.", "a.py": "x = 1\n"}, when="2026-03-04")

    assert project.told(said) == []


def test_a_move_matters_only_to_a_text_that_says_where_it_was(tmp_path):
    project = started(tmp_path)
    placed, unplaced = project.say(CLAIM), project.say("Timestamps are parsed by parse_timestamp().")
    importing = "from times import parse_timestamp\n" + WITHOUT
    project.commit({"src/parser.py": importing, "src/times.py": FUNCTION}, when="2026-03-04")

    assert project.told(placed) == ["parse_timestamp was moved to src/times.py"]
    assert project.told(unplaced) == []


def test_a_folder_is_followed_and_a_file_that_is_only_untracked_is_not_gone(tmp_path):
    project = started(tmp_path, {"src/old/parser.py": PARSER, "local.toml": "a = 1\n"})
    said = project.say("The parser is under `src/old/`, and is set up in local.toml.")
    project.git("mv", "src/old", "lib")
    project.git("rm", "--cached", "local.toml")
    project.commit({".gitignore": "local.toml\n"}, when="2026-03-04")

    assert project.told(said) == ["src/old was moved to lib"]


def test_a_reformat_a_moved_line_and_an_edit_elsewhere_change_nothing(tmp_path):
    project = started(tmp_path)
    quote = Evidence(path="src/parser.py", quote='def format_name(first, last):\n    return " ".join([first, last])')
    said = project.say("TIMEOUT_MS is 1000, and format_name() joins names.", quote)
    reformatted = "def format_name(\n\tfirst,\n\tlast,\n):\n\treturn (' '.join([\n\t\tfirst,last,\n\t]))\n"
    project.commit({"src/parser.py": f"{reformatted}TIMEOUT_MS: int=1000\nMAX_RETRIES = 9\n"}, when="2026-03-04")
    assert project.told(said) == []

    project.write({"src/parser.py": PARSER.replace("[first, last]", "[last, first]")})
    assert project.told(said) == ["the quote from src/parser.py no longer stands (uncommitted)"]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "poolSize: int = VALUE  # was 7\n"),
        ("a.go", "const (\n\tpoolSize = VALUE * time.Second\n)\n"),
        ("a.rs", "pub const poolSize: u64 = VALUE;\n"),
        ("a.h", "#define poolSize VALUE\n"),
        ("a.yaml", "db:\n  poolSize: VALUE\n"),
        ("a.json", '{"poolSize": VALUE, "other": 30}'),
    ],
)
def test_a_value_is_told_as_it_stands_now(tmp_path, path, code):
    project = started(tmp_path, {path: code.replace("VALUE", "30")})
    project.commit({path: code.replace("VALUE", "300")}, when="2026-03-04")

    assert project.told(imported("poolSize is 30.")) == ["poolSize is now 300, not 30"]
    assert project.told(imported("poolSize is 7.")) == []


def test_a_quoted_value_is_told_and_one_that_now_comes_from_elsewhere_is_not(tmp_path):
    project = started(tmp_path)
    quoted = project.say("We try three times.", Evidence(path="src/parser.py", quote="MAX_RETRIES = 3"))
    stated = project.say("TIMEOUT_MS is 1000.")
    changed = PARSER.replace("= 3", "= 5").replace("1_000", "DEFAULT_MS")
    project.commit({"src/parser.py": changed}, when="2026-03-04")

    assert project.told(quoted) == ["MAX_RETRIES is now 5, not 3"]
    assert project.told(stated) == []


def test_a_value_that_became_a_secret_is_not_shown(tmp_path):
    project = started(tmp_path, {"settings.py": 'DB_PASSWORD = "unset"\n'})
    said = imported('DB_PASSWORD is "unset".')
    project.commit({"settings.py": 'DB_PASSWORD = "t4Rk9vQ2xZp7"\n'}, when="2026-03-04")

    [[change]] = project.checkout.changes([said])
    lines = project.checkout.lines(said, change)
    assert change.now.startswith("[redacted")
    assert "DB_PASSWORD" in lines.new[0]
    assert "t4Rk9vQ2xZp7" not in repr((change, lines))


def test_a_target_or_a_script_goes_though_its_word_stays(tmp_path):
    before = {
        "Makefile": "lint:\n\truff check .\n\ndeploy:\n\t./ship --now\n",
        "package.json": '{"scripts": {\n"build": "tsc -p ."\n}}',
    }
    project = started(tmp_path, before)
    said = project.say("Run `make lint`, `make deploy` and `npm run build`.")
    after = {"Makefile": "style:\n\truff check .\n", "package.json": '{"build": {}, "scripts": {"x": "deploy lint"}}'}
    project.commit(after, when="2026-03-04")

    assert project.told(said) == ["lint was renamed to style", "deploy is gone", "build is gone"]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.go", "func (s *Store) NAME(id string) error {\n\treturn s.db.Find(id)\n}\n"),
        ("a.ts", "export const NAME = async (id: string) => {\n  return db.find(id);\n};\n"),
        ("A.java", "class A {\n  public User NAME(String id) {\n    return db.find(id);\n  }\n}\n"),
    ],
)
def test_a_rename_is_found_in_any_language(tmp_path, path, code):
    project = started(tmp_path, {path: code.replace("NAME", "loadUser")})
    project.commit({path: code.replace("NAME", "fetchAccount")}, when="2026-03-04")

    assert project.told(imported("loadUser reads the table.")) == ["loadUser was renamed to fetchAccount"]


def test_a_shallow_clone_says_nothing(tmp_path):
    project = started(tmp_path)
    said = project.say(CLAIM)
    project.commit({"src/parser.py": WITHOUT}, when="2026-03-04")

    assert Project(project.clone(tmp_path / "shallow", "--depth=1").root).told(said) == []
    assert Project(project.clone(tmp_path / "whole").root).told(said) == ["parse_timestamp is gone"]


def test_an_impatient_caller_gets_what_was_found_earlier(tmp_path):
    project = started(tmp_path)
    statements = [project.say(CLAIM), project.say("Ana lives in Porto.")]
    project.commit({"src/parser.py": None, "README.md": "Nothing."}, when="2026-03-04")
    found = project.checkout.changes(statements)

    assert [bool(changes) for changes in found] == [True, False]
    assert project.checkout.changes(statements[1:], patience=0) == [()]
    assert project.checkout.changes(statements, patience=30) == found


def test_a_namesake_keeps_no_function_in_its_file_and_a_local_variable_belongs_to_none(tmp_path):
    local = "def run():\n    user_id = 1\n"
    project = started(tmp_path, {"src/parser.py": PARSER + local, "other.py": FUNCTION + local})
    said = project.say("parse_timestamp() in parser.py is slow. `user_id` in parser.py is never empty.")
    project.commit({"src/parser.py": WITHOUT}, when="2026-03-04")

    assert project.told(said) == ["parse_timestamp is gone from src/parser.py"]


def test_a_library_that_was_only_imported_and_called_anchors_nothing(tmp_path):
    code = "from chardet import detect_all\n\n\ndef age(span):\n    now = detect_all(span.total_seconds())\n"
    project = started(tmp_path, {"a.py": code + '    self.last_age = os.environ["AGE_UNIT"]\n'})
    project.commit({"a.py": "x = 1\n"}, when="2026-03-04")

    assert project.told(imported("Use detect_all(), total_seconds() and `datetime.now()`.")) == []
    assert project.told(imported("last_age follows AGE_UNIT.")) == ["last_age is gone", "AGE_UNIT is gone"]


def test_a_rename_keeps_its_commit_when_the_file_later_moves(tmp_path):
    project = started(tmp_path)
    renaming = project.commit({"src/parser.py": RENAMED}, when="2026-03-04")
    project.commit({"src/parser.py": None, "lib/parser.py": RENAMED}, when="2026-03-05")

    [[change]] = project.checkout.changes([imported("parse_timestamp() is quick.")])
    assert (change.now, change.new_path, change.commit) == ("read_time", "lib/parser.py", renaming)
