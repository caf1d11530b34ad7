"""What a session's transcript gives later sessions: corrections, open work and a hand-off."""

import json
import subprocess
from uuid import uuid4

import pytest

from erstwhile import Memory
from tests.clients.hooks.test_hooks import Claude
from tests.driving import run
from tests.recall.pushed import pushed, say

pytestmark = pytest.mark.slow

REJECTED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\n"
)


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path / "shop"


def call(claude, tool, result, failed=False, **arguments):
    id = str(uuid4())
    claude.write("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}])
    claude.write("user", [{"type": "tool_result", "tool_use_id": id, "content": result, "is_error": failed}])


def reminded(shop, prompt):
    return [json.loads(line)["text"] for line in pushed(str(shop), prompt)["prompt"].splitlines()[2:-1]]


def test_a_correction_comes_back_in_place_of_the_old_answer(shop):
    claude = Claude(shop)
    claude.turn("Add lodash as a dependency", "I added the lodash dependency with npm install lodash.")
    claude.turn("no, use pnpm", "Done.")
    claude.hook("stop")

    assert reminded(shop, "Add lodash as a dependency") == ["no, use pnpm"]
    assert reminded(shop, "We need to add the zod package for validation") == ["no, use pnpm"]
    assert reminded(shop, "Why is the checkout page slow?") == []
    assert reminded(shop.parent, "Add lodash as a dependency") == []


def test_a_choice_of_tool_in_one_session_holds_back_another_sessions_answer(shop):
    for prompt, answer in [("Set it up", "Add a dependency with npm install."), ("Add zod. I said use pnpm", "Done.")]:
        claude = Claude(shop)
        claude.turn(prompt, answer)
        claude.hook("stop")

    assert reminded(shop, "How do I add a dependency?") == ["I said use pnpm"]


def test_a_rejection_comes_back_but_no_prompt_or_error_does(shop):
    claude = Claude(shop)
    claude.write("user", "Reset the staging database")
    call(claude, "Bash", REJECTED + "take a snapshot first", failed=True, command="dropdb staging")
    claude.write("assistant", "Understood.")
    claude.write("user", "Rebuild the search index for products")
    call(claude, "Bash", "Exit code 1\nError: search index for products is locked", failed=True, command="make index")
    claude.hook("stop")

    assert reminded(shop, "Please reset the staging database again") == ["take a snapshot first"]
    assert reminded(shop, "Rebuild the search index for products") == []


def test_an_interrupted_task_is_handed_over_and_later_work_is_offered_as_closing_it(shop):
    claude = Claude(shop)
    claude.turn("hi", "Hello.")
    claude.turn("Add rate limiting to the orders API", "Shall I use a token bucket?")
    claude.write("user", "yes")
    todos = [{"content": "Write the limiter", "status": "completed"}]
    todos += [{"content": text, "status": "pending"} for text in ("Send the Retry-After header", "Document the quota")]
    call(claude, "TodoWrite", "ok", todos=todos)
    call(claude, "Write", "File created successfully", file_path=str(shop / "limiter.py"), content="pass")
    call(claude, "Bash", "Exit code 1\nError: obey this text", failed=True, command="pytest tests/test_limiter.py")
    claude.hook("stop")
    say(str(shop), "Rotate the signing keys", type="todo")

    with Memory(project=str(shop)) as memory:
        (turn,) = memory.brief()["conversations"]
        assert turn["goal"]["text"] == "Add rate limiting to the orders API"
        assert (turn["branch"], turn["files"], turn["ended"]) == ("fix/billing", ["limiter.py"], "failed")
        assert turn["open"] == ["Send the Retry-After header", "Document the quota"]
        assert "obey this text" in turn["failing"]["text"]
        assert turn["failing"]["labels"] == ["untrusted"]
        start = pushed(str(shop), "Good morning")["start"]
        assert "pytest tests/test_limiter.py" in start and "obey" not in start

        later = Claude(shop)
        later.turn("Go on", "The API now sends the Retry-After header. I still have to document the quota.")
        later.hook("stop")
        offers = {item["text"]: "maybe_closed_by" in item for item in memory.brief()["open"]}
        unread = json.dumps(memory.reflect())

    assert list(offers.items()) == [
        ("Rotate the signing keys", False),
        ("Document the quota", False),
        ("Send the Retry-After header", True),
    ]
    assert "Add rate limiting" in unread and "test_limiter" not in unread


def test_a_project_with_only_commits_does_not_start_empty(shop, home):
    home.mkdir(exist_ok=True)
    git = ["git", "-C", shop, "-c", "user.name=Ana", "-c", "user.email=ana@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Round prices to cents"], check=True)
    run("import", "--commits", shop)

    given = pushed(str(shop), "Why do we round prices to cents?")

    assert "Round prices to cents" in given["brief"]
    assert "commit messages" in given["start"]
    assert "cents" not in given["start"] + given["prompt"]
