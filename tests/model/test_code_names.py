import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erstwhile.model.code.names import mentions_in, names_in

pytestmark = pytest.mark.no_space


def named(text, kind=None):
    return [name.text for name in names_in(text) if kind in (None, name.kind)]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("See parser.py, and src/app/main.go:123.", ["parser.py", "src/app/main.go"]),
        (r"It is in src\net\Client.cs or C:\work\a.rs", ["src/net/Client.cs", "C:/work/a.rs"]),
        ("Run ./scripts/release, or read /srv/shop/lib/cart.rb", ["scripts/release", "/srv/shop/lib/cart.rb"]),
        ("[The guide](docs/my%20guide.md#start) and `web/hooks/`", ["docs/my guide.md", "web/hooks"]),
        ("The Makefile reads .env.local and **tools.mk**", ["Makefile", ".env.local", "tools.mk"]),
        ("Keep AGENTS.md/CLAUDE.md short", ["AGENTS.md", "CLAUDE.md"]),
        ("`tests/test_cart.py::test_total` fails", ["tests/test_cart.py"]),
    ],
)
def test_paths(text, paths):
    assert named(text, "path") == paths


@pytest.mark.parametrize(
    ("text", "identifiers"),
    [
        (
            "parse_time calls readClock, then flush() on RetryPolicy",
            ["parse_time", "readClock", "flush", "RetryPolicy"],
        ),
        ("`store.Open(path)`, Cart::total and `Order#refund`", ["Open", "total", "refund"]),
        ("Export $EDITOR, ${API_HOST} or `LOG_LEVEL`", ["EDITOR", "API_HOST", "LOG_LEVEL"]),
        ("`sync.push_sessions` turns it on", ["push_sessions"]),
        ("```go\nif err := loadConfig(); err != nil {\n```", ["loadConfig"]),
    ],
)
def test_identifiers(text, identifiers):
    assert named(text, "identifier") == identifiers


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("Run make test, then npm run build.", [("make", "test"), ("npm", "build")]),
        ("`mise run lint:go && just -s docs`", [("mise", "lint:go"), ("just", "docs")]),
        ("Use `make\nrelease` to ship", [("make", "release")]),
        ("`shop orders export --since=2020`", [("shop", "orders"), ("shop", "export"), ("shop", "--since")]),
        ("```sh\nCI=1 make -j4 check  # make sure\n```", [("make", "check")]),
        ("`git push --force`, `yarn add left` and git commit --amend", []),
    ],
)
def test_commands(text, commands):
    assert [(name.owner, name.text) for name in names_in(text) if name.kind == "command"] == commands


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("MAX_RETRIES is 3.", [("MAX_RETRIES", "3")]),
        ("We have timeout = 30 there", [("timeout", "30")]),
        ("It listens on DEFAULT_PORT (8080)", [("DEFAULT_PORT", "8080")]),
        ("`mode` defaults to 'abc'", [("mode", "abc")]),
        ("`page_size` in api.py is set to 1,000", [("page_size", "1000")]),
        ("The retry limit in client.py is 3", [("retry limit", "3")]),
        ("We raised MAX_RETRIES from 3 to 5", [("MAX_RETRIES", "5")]),
        ("`--depth` (default: 2)", [("--depth", "2")]),
        ("TestTotals (15 cases), if retry_count is 0, and `LOG_ALL=1 shop run`", []),
    ],
)
def test_values(text, values):
    assert [(name.owner, name.text) for name in names_in(text) if name.kind == "value"] == values


@pytest.mark.parametrize(
    "text",
    [
        "We moved from GitHub to GitLab, and use PostgreSQL, Node.js and TypeScript on macOS and an iPhone.",
        "Make sure to just run it, e.g. at 5 p.m., and/or 24/7, for the file(s) in the PRs and APIs.",
        "See https://example.com/a_b/main.py, example.com/docs/index.html or [this](https://example.com/x_y).",
        "Ana McDonald is 34, and _really_ likes well-known CI/CD tools. Version 1.2.3 is a1b2c3d4.",
    ],
)
def test_ordinary_text_names_nothing(text):
    assert named(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "We removed old_one because it was slow, and new_one does the work.",
        "Renamed `old_one` to `new_one`.",
        "old_one was replaced by new_one",
        "new_one replaces old_one",
        "Drop unused new_one.old_one",
        "Drop old_one on `new_one`",
        "new_one (formerly old_one) parses it",
        "Call new_one instead of old_one.",
        "Don't use old_one; use new_one.",
        "Use new_one, not old_one.",
        "new_one no longer calls old_one",
        "old_one no longer exists, but new_one does",
        "We used to call old_one, and now call new_one.",
        "Previously, old_one did this. new_one does it today.",
        "`old_one` → `new_one`",
        "old_one was slow. We deleted old_one from new_one.",
        "**Removed:**\n- `old_one`\n\nnew_one stays.",
        "```diff\n-old_one()\n+new_one()\n```",
    ],
)
def test_a_story_is_told_from_how_things_are(text):
    assert {name.text: name.is_story for name in names_in(text)} == {"old_one": True, "new_one": False}


@pytest.mark.parametrize(
    "text",
    ["clean_up removes temp_files", "parse_time is used to call read_clock", "`remove_all` and `drop` call run_it"],
)
def test_what_code_does_is_no_story(text):
    assert [name.is_story for name in names_in(text)] in ([False] * 2, [False] * 3)


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("Timestamps are parsed by parse_time() in parser.py", {"parse_time": "parser.py"}),
        ("`a_b` and `c_d` are defined in `x.go`; e_ff is not", {"a_b": "x.go", "c_d": "x.go", "e_ff": ""}),
        ("cart.rb defines add_item", {"add_item": "cart.rb"}),
        ("We moved add_item from a.rb to b.rb", {"add_item": "b.rb"}),
        ("load_all reads from data.json", {"load_all": ""}),
    ],
)
def test_a_name_is_tied_to_its_file(text, places):
    assert {name.text: name.path for name in names_in(text) if name.kind == "identifier"} == places


PIECES = [*"`\"'()[]\n .:/\\=-İ→", "```", "a_b", "x.py", "make ", " is 3", "removed ", " in ", "--go", "A::b"]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_mentions_that_lie_in_it(text):
    for name in mentions_in(text):
        assert 0 <= name.start < len(text)
        if name.kind == "identifier":
            assert text.startswith(name.text, name.start)
