import json
from pathlib import Path

import pytest

from erstwhile.files.readers import read

pytestmark = [pytest.mark.no_space, pytest.mark.slow_on_postgres]

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected. "


def source_of(records):
    Path("s.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    [source] = read(Path("s.jsonl"))
    return source


def claude(*groups):
    records = [record for group in groups for record in group]
    common = {"sessionId": "s", "cwd": "/code/shop"}
    return [common | {"uuid": f"u{number}"} | record for number, record in enumerate(records)]


def typed(text, **more):
    return [{"type": "user", "message": {"content": text}} | more]


def says(text):
    return [{"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}]


def uses(name, given, output="", failed=False, **details):
    call = {"type": "tool_use", "id": "t", "name": name, "input": given}
    result = {"type": "tool_result", "tool_use_id": "t", "content": output, "is_error": failed}
    return [{"type": "assistant", "message": {"content": [call]}}, *typed([result], toolUseResult=details)]


def runs(line, output="", failed=False):
    return uses("Bash", {"command": line}, output, failed)


def queue(operation, **more):
    return [{"type": "queue-operation", "operation": operation} | more]


def steps(*groups):
    return [(part.step, part.text) for part in source_of(claude(typed("Go"), *groups)).parts[1:]]


REPAIR = claude(
    typed("Fix the cart's total"),
    says("Let me check what the tests in this folder say."),
    runs("ls && git status"),
    runs("pytest | tail", "test_cart.py F\nE   assert 3 == 4\n1 failed"),
    says("The total is rounded before the tax is added. Let me fix that:"),
    uses("Edit", {"file_path": "/code/shop/cart.py", "new_string": "round(x)"}),
    uses("Edit", {"file_path": "/code/shop/cart.py", "new_string": "round(y)"}),
    uses("Task", {}, "Nothing else rounds.\nagentId: a1 (for resuming)"),
    runs('git commit -m "$(cat <<\'EOF\'\nRound last\n\nIt\'s "off" by one.\nEOF\n)"', "[main 1a2b3c4] Round last"),
    says("Fixed."),
)


def test_a_turn_keeps_its_steps_in_order_under_their_speakers():
    parts = source_of(REPAIR).parts

    assert [(part.speaker, part.step, part.outcome, part.text) for part in parts] == [
        ("user", "", "", "Fix the cart's total"),
        ("assistant", "command", "failed", "$ pytest | tail\n! E   assert 3 == 4\n! 1 failed"),
        ("assistant", "finding", "", "The total is rounded before the tax is added. Let me fix that:"),
        ("assistant", "files", "", "edited cart.py"),
        ("subagent", "report", "", "Nothing else rounds."),
        ("assistant", "command", "ok", "$ git commit -m …"),
        ("assistant", "commit", "", 'commit 1a2b3c4: Round last\n\nIt\'s "off" by one.'),
        ("assistant", "", "", "Fixed."),
    ]
    assert {(part.turn, part.folders) for part in parts if part.step} == {("u0", ("/code/shop",))}


def test_no_step_changes_as_the_transcript_grows():
    whole = [part for part in source_of(REPAIR).parts if part.step]
    for length in range(1, len(REPAIR)):
        early = [part for part in source_of(REPAIR[:length]).parts if part.step]
        assert early == whole[: len(early)]


@pytest.mark.parametrize(
    "line",
    [
        "cat > a.txt <<'EOF'\nCONTENTS\nEOF\nmake",
        "cat <<-END | tee a.txt\n\tCONTENTS",
        "echo CONTENTS >> a.txt",
        "printf '%s' 'CONTENTS' | base64 -d | sudo tee a.txt",
        "{ echo CONTENTS; echo more; } > a.txt",
        "tee a.txt <<< CONTENTS",
        "bash -c 'echo CONTENTS > a.txt'",
        "python -c 'import os\nprint(\"CONTENTS\")'",
        "deploy <private>CONTENTS</private>",
    ],
)
def test_a_command_is_kept_without_contents(line):
    kept = steps(runs(line))

    assert kept[0][0] == "command"
    assert "CONTENTS" not in str(kept)


@pytest.mark.parametrize(
    ("line", "output", "failed", "errors"),
    [
        ("go build | head", "# shop\na.go:3:2: undefined: tax", False, ["a.go:3:2: undefined: tax"]),
        ("npm test", "Exit code 1\nstarting\nloading\nTypeError: x is null\n at a", True, ["TypeError: x is null"]),
        ("go test", "Error: bad input\nok  \tshop\t0.1s", False, []),
        ("make && cat log", "Error: from last week", False, []),
        ("cat a.py && make", "Exit code 2\nValueError: in the file", True, []),
    ],
)
def test_only_the_lines_that_tell_of_an_error_are_kept(line, output, failed, errors):
    assert steps(runs(line, output, failed)) == [("command", "\n! ".join([f"$ {line}", *errors]))]


def test_a_secret_is_not_cut_in_half():
    line = "deploy " + "x " * 212 + "password = hunter2Hunter2 " + "y " * 50

    [(_, text)] = steps(runs(line))

    assert "hunter2" not in text
    assert len(text) < 460


def test_the_shell_deletes_and_moves_files():
    kept = steps(runs("cd src && git rm a.py && mv b.py lib/ && rm -f *.pyc /tmp/x"), runs("rm c.py", "No", True))

    assert [text for step, text in kept if step == "files"] == [
        "deleted src/a.py\ndeleted src/b.py\ncreated src/lib/b.py"
    ]


@pytest.mark.parametrize(
    "opening",
    [
        REFUSED + "To tell you how to proceed, the user said:\n",
        REFUSED + "The user provided the following reason for the rejection: ",
        "Permission for this tool use was denied. The tool use was rejected. The user said:\n",
    ],
)
def test_a_refused_call_is_named_before_what_the_person_typed(opening):
    assert steps(runs("npm i left-pad", opening + "use pnpm", True)) == [
        ("finding", "Proposed, and turned down: $ npm i left-pad"),
        ("rejection", "use pnpm"),
    ]


def test_an_accepted_plan_is_claudes_and_names_the_session():
    plan = "# Plan: Round totals last\n\nMove the call."
    text = f"Implement the following plan:\n\n{plan}\n\nUser feedback on this plan: add a test"

    source = source_of(claude(typed(text, planContent=plan, origin={"kind": "auto-continuation"})))

    assert [(part.speaker, part.text) for part in source.parts] == [("assistant", plan), ("user", "add a test")]
    assert (source.title, source.parts[0].origin) == ("Round totals last", "u0")


def test_a_turn_keeps_its_last_list_of_tasks():
    kept = steps(
        uses("TaskCreate", {"subject": "Round"}, "Task #1 created"),
        uses("TaskCreate", {"subject": "Test"}, "Task #2 created"),
        uses("TaskUpdate", {"taskId": "1", "status": "completed"}),
    )

    assert kept == [("todo", "- [x] Round\n- [ ] Test")]


def test_what_was_typed_while_claude_worked_is_kept_once():
    attachment = [{"type": "attachment", "attachment": {"type": "queued_command", "prompt": "and docs"}}]

    kept = steps(
        queue("enqueue", content="never mind") + queue("popAll"),
        queue("enqueue", content="use pnpm") + queue("remove") + runs("ls"),
        queue("enqueue", content="and docs") + queue("remove") + attachment + runs("ls"),
    )

    assert kept == [("", "use pnpm"), ("", "and docs")]


def test_a_private_turn_keeps_no_steps():
    kept = steps(typed("Use <private>orchid</private>"), runs("login orchid"), typed("Build"), runs("make"))

    assert [text for step, text in kept if step] == ["$ make"]


def test_a_turn_has_a_limit_of_commands():
    assert len(steps(*[runs("make")] * 610)) == 600


def event(kind, **more):
    return [{"type": "event_msg", "payload": {"type": kind} | more}]


def calls(id, name, given, output):
    call = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
    result = {"type": "function_call_output", "call_id": id, "output": output}
    return [{"type": "response_item", "payload": payload} for payload in (call, result)]


def test_codex_keeps_each_step_once_and_none_of_a_turn_rolled_back():
    patch = "*** Begin Patch\n*** Add File: tax.py\n+RATE = 2\n*** Delete File: old.py\n*** End Patch"
    committed = json.dumps({"output": "[main 1a2b3c4] Add tax", "metadata": {"exit_code": 0}})
    records = [
        {"type": "session_meta", "payload": {"id": "c", "cwd": "/code/shop"}},
        *event("user_message", message="Add tax"),
        *calls(
            "1", "exec_command", {"cmd": "cargo test"}, "Process running with session ID 7\nOutput:\nerror: no tax\n"
        ),
        *calls("2", "write_stdin", {"session_id": 7}, "Process exited with code 101\nOutput:\n"),
        *event("exec_command_end", call_id="1", command=["bash", "-lc", "cargo test"], exit_code=101),
        *event("agent_message", message="The rate was never defined in this crate.", phase="commentary"),
        *calls("3", "apply_patch", {"input": patch}, "Success. Updated the following files:"),
        *calls("4", "update_plan", {"plan": [{"step": "Document", "status": "pending"}]}, "Plan updated"),
        *calls("5", "wait_agent", {}, json.dumps({"status": {"a": {"completed": "Looks right."}}})),
        *calls("6", "shell", {"command": ["bash", "-lc", "git commit -am 'Add tax'"]}, committed),
        *event("agent_message", message="Added."),
        *event("task_complete"),
        *event("user_message", message="Deploy"),
        *calls("7", "shell_command", {"command": "make deploy"}, "Exit code: 0\nOutput:\n"),
        *event("thread_rolled_back", num_turns=1),
    ]

    parts = source_of(records).parts

    assert [(part.step, part.text) for part in parts] == [
        ("", "Add tax"),
        ("command", "$ cargo test\n! error: no tax"),
        ("finding", "The rate was never defined in this crate."),
        ("files", "created tax.py\ndeleted old.py"),
        ("report", "Looks right."),
        ("command", "$ git commit -am 'Add tax'"),
        ("commit", "commit 1a2b3c4: Add tax"),
        ("todo", "- [ ] Document"),
        ("", "Added."),
    ]
    assert {part.folders[0] for part in parts} == {"/code/shop"}
