"""What an agent is told when it opens a file, when a command fails, and when it starts as a sub-agent."""

import json
import subprocess

import pytest

from erstwhile.clients.hooks.dispatch import answer
from erstwhile.clients.hooks.invocation import Invocation
from erstwhile.model.code.failures import Signature
from tests.clients.hooks.test_corrections import call
from tests.clients.hooks.test_hooks import Claude
from tests.recall.pushed import say

pytestmark = pytest.mark.sqlite

MISSING = "Exit code 1\nModuleNotFoundError: No module named 'yaml'"


@pytest.fixture
def shop(tmp_path):
    root = tmp_path / "shop"
    for path in ("src/billing/tax.py", "src/billing/util.py", "src/web/util.py"):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    subprocess.run(["git", "init", "-q", root], check=True)
    return root


@pytest.fixture
def subagent_rules(home):
    home.mkdir(exist_ok=True)
    with (home / "config.toml").open("a") as config:
        config.write("subagent_rules = true\n")


def fire(claude, name, **more):
    given = {"session_id": claude.id, "transcript_path": str(claude.transcript), "cwd": str(claude.folder), **more}
    done = answer(Invocation(name=name, given=given, space=None, client="", variables={}))
    assert not done.problem
    return done.output and json.loads(done.output)["hookSpecificOutput"]["additionalContext"]


def read(claude, path, **more):
    return fire(claude, "file", tool_name="Read", tool_input={"file_path": str(claude.folder / path)}, **more)


def edit(claude, path, **more):
    return fire(claude, "file", tool_name="Edit", tool_input={"file_path": str(claude.folder / path)}, **more)


def fail(claude, error):
    return fire(claude, "failure", tool_name="Bash", tool_input={"command": "python report.py"}, error=error)


def test_a_files_rules_come_once_for_each_agent_and_again_after_a_compaction(shop):
    say(str(shop), "Never round amounts in tax.py")
    say(str(shop), "Keep util.py free of imports", type="rule")
    say(str(shop), "Templates under src/web/ are escaped by default", type="decision")
    say(str(shop.parent / "other"), "Never log in src/billing/tax.py")
    claude = Claude(shop)

    told = edit(claude, "src/billing/tax.py")

    assert "Never round" in told and "Never log" not in told and "Templates" not in told
    assert edit(claude, "src/billing/tax.py") == ""
    assert edit(claude, "src/billing/util.py") == ""
    assert "Templates" in edit(claude, "src/web/util.py")
    assert "Never round" in edit(claude, "src/billing/tax.py", agent_id="a1")
    claude.turn("Go on", "Done.")
    fire(claude, "pre-compact")
    assert "Never round" in edit(claude, "src/billing/tax.py")


def test_a_fix_comes_back_without_the_old_error(shop):
    earlier = Claude(shop)
    earlier.write("user", "Run the report")
    call(earlier, "Bash", MISSING, failed=True, command="python report.py")
    call(earlier, "Bash", "Installed", command="uv pip install pyyaml")
    call(earlier, "Bash", "12 rows", command="python report.py")
    earlier.write("assistant", "Done.")
    fire(earlier, "stop")
    claude = Claude(shop)

    assert fail(earlier, MISSING) == ""
    assert fail(claude, MISSING.replace("yaml", "toml")) == ""
    told = fail(claude, MISSING)
    assert "uv pip install pyyaml" in told and "No module" not in told
    assert fail(claude, MISSING) == ""


def test_a_sub_agent_gets_the_rules_within_the_bound(shop, home, subagent_rules):
    for number in range(8):
        say(str(shop), f"Never deploy service {number} on a Friday", type="rule")
    say(str(shop), "The office is in Leeds")
    claude = Claude(shop)

    told = fire(claude, "subagent-start", agent_id="a1")
    assert "Never deploy" in told and "Leeds" not in told and len(told) > 700

    with (home / "config.toml").open("a") as config:
        config.write("hook_chars = 700\n")
    assert 0 < len(fire(claude, "subagent-start", agent_id="a2")) <= 700
    assert 0 < len(fire(claude, "session-start")) <= 700


def test_a_read_brings_only_how_to_handle_the_file_and_an_edit_the_rest(shop):
    say(str(shop), "Never edit src/billing/tax.py by hand")
    say(str(shop), "Amounts in tax.py are whole cents", type="decision")
    say(str(shop), "Refunds skip applyDiscount() in tax.py", type="decision")
    claude = Claude(shop)

    at_read = read(claude, "src/billing/tax.py")
    at_edit = edit(claude, "src/billing/tax.py")

    assert "by hand" in at_read and "whole cents" not in at_read
    assert "whole cents" in at_edit and "by hand" not in at_edit and "Refunds" not in at_edit
    assert fire(claude, "subagent-start", agent_id="a1") == ""


@pytest.mark.parametrize(
    ("error", "file", "is_told"),
    [
        ("Error: the ledger's dialect is unset", "settings.toml", True),
        ("src/report.go:3:1: undefined: rate", "src/rates.go", False),
    ],
)
def test_edits_alone_are_a_fix_unless_the_error_is_routine(shop, error, file, is_told):
    earlier = Claude(shop)
    earlier.write("user", "Run the report")
    call(earlier, "Bash", error, failed=True, command="python report.py")
    call(earlier, "Edit", "Updated", file_path=str(shop / file))
    call(earlier, "Bash", "12 rows", command="python report.py")
    earlier.write("assistant", "Done.")
    fire(earlier, "stop")

    assert (file in fail(Claude(shop), error)) == is_told


def test_a_signature_keeps_only_what_sets_a_failure_apart():
    assert not Signature.of(["exit status 1", "ERROR task failed", "FAIL\tshop/tax\t0.31s"]).lines
    assert Signature.of(["--- FAIL: TestTax (0.1s)"]) != Signature.of(["--- FAIL: TestCart (0.1s)"])
    assert Signature.of(["/a/b/tax.go:3:1: undefined: rate"]) == Signature.of(["./tax.go:90:4: undefined: rate"])
