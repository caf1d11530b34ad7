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
def all_advice(home):
    home.mkdir(exist_ok=True)
    with (home / "config.toml").open("a") as config:
        config.write('hook_advice = ["commands", "edits", "files", "subagents"]\n')


def fire(claude, name, **more):
    given = {"session_id": claude.id, "transcript_path": str(claude.transcript), "cwd": str(claude.folder), **more}
    done = answer(Invocation(name=name, given=given, space=None, client="", variables={}))
    assert not done.problem
    return done.output and json.loads(done.output)["hookSpecificOutput"]["additionalContext"]


def read(claude, path, **more):
    return fire(claude, "file", tool_name="Read", tool_input={"file_path": str(claude.folder / path)}, **more)


def fail(claude, error):
    return fire(claude, "failure", tool_name="Bash", tool_input={"command": "python report.py"}, error=error)


def test_a_files_rules_come_once_for_each_agent_and_again_after_a_compaction(shop, all_advice):
    say(str(shop), "Never round amounts in tax.py")
    say(str(shop), "Keep util.py free of imports", type="rule")
    say(str(shop), "Templates under src/web/ are escaped by default", type="decision")
    say(str(shop.parent / "other"), "Never log in src/billing/tax.py")
    claude = Claude(shop)

    told = read(claude, "src/billing/tax.py")

    assert "Never round" in told and "Never log" not in told and "Templates" not in told
    assert read(claude, "src/billing/tax.py") == ""
    assert read(claude, "src/billing/util.py") == ""
    assert "Templates" in read(claude, "src/web/util.py")
    assert "Never round" in read(claude, "src/billing/tax.py", agent_id="a1")
    claude.turn("Go on", "Done.")
    fire(claude, "pre-compact")
    assert "Never round" in read(claude, "src/billing/tax.py")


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


def test_a_sub_agent_gets_the_rules_within_the_bound(shop, home, all_advice):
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


def test_files_and_sub_agents_get_nothing_unless_that_is_asked_for(shop):
    say(str(shop), "Never round amounts in tax.py")
    claude = Claude(shop)

    assert read(claude, "src/billing/tax.py") == ""
    assert fire(claude, "subagent-start", agent_id="a1") == ""


def test_a_signature_keeps_only_what_sets_a_failure_apart():
    assert not Signature.of(["exit status 1", "ERROR task failed", "FAIL\tshop/tax\t0.31s"]).lines
    assert Signature.of(["--- FAIL: TestTax (0.1s)"]) != Signature.of(["--- FAIL: TestCart (0.1s)"])
    assert Signature.of(["/a/b/tax.go:3:1: undefined: rate"]) == Signature.of(["./tax.go:90:4: undefined: rate"])
