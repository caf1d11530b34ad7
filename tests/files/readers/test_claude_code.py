import json
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erstwhile.files.readers import files_under, read
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.imports import Part, SourceText

pytestmark = [pytest.mark.no_space, pytest.mark.slow_on_postgres]

SAMPLES = Path(__file__).parents[4] / "shared" / "data" / "samples" / "claude-code"
CALL = {"type": "tool_use", "name": "Bash", "input": {}}
OUTPUT = {"type": "tool_result", "content": "a.txt"}
Record = dict[str, Any]
numbers = count()


def record(kind: str, **more: Any) -> Record:
    envelope = {"sessionId": "s1", "cwd": "/shop", "gitBranch": "main", "timestamp": "2025-01-01T00:00:00.001Z"}
    return {"type": kind, "uuid": f"u{next(numbers)}", **envelope, **more}


def blocks(content: tuple[Any, ...]) -> list[Any]:
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]


def user(*content: Any, **more: Any) -> Record:
    return record("user", message={"content": blocks(content)}, **more)


def assistant(*content: Any, stop: str | None = None, **more: Any) -> Record:
    message = {"id": f"m{next(numbers)}", "content": blocks(content), "stop_reason": stop}
    return record("assistant", message=message, **more)


def queued(prompt: Any, **more: Any) -> Record:
    return record("attachment", attachment={"type": "queued_command", "prompt": prompt, **more})


def transcript(folder: Path, *records: Record, tail: str = "", name: str = "s1.jsonl") -> SourceText:
    (folder / name).write_text("".join(json.dumps(each) + "\n" for each in records) + tail)
    [material] = read(folder / name)
    return material


def said(material: SourceText) -> list[str]:
    return [part.text for part in material.parts]


def test_the_prompt_and_the_closing_answer_are_kept(tmp_path: Path) -> None:
    prompt = record("user", message={"content": "Which port?\\\nI forget."}, uuid="p")
    work = [assistant({"type": "thinking"}), assistant("I will look."), assistant(CALL), user(OUTPUT)]
    material = transcript(tmp_path, prompt, *work, assistant("8080.", cwd="/shop/src"), name="copy.txt")

    asked = Part("Which port?\\\nI forget.", "p", "user", 1_735_689_600_001_000, "p", folders=("/shop", "/shop/src"))
    assert material.parts[0] == replace(asked, code=CodeState(branch="main"))
    assert [(part.speaker, part.text) for part in material.parts[1:]] == [("assistant", "8080.")]
    assert (material.origin, material.type, material.title) == ("claude-code:s1", "conversation", "Which port?")
    assert (material.publisher, material.directory, material.at) == ("Claude Code", "/shop", material.parts[0].at)
    assert material.fields == {"session": "s1", "branch": "main", "path": str((tmp_path / "copy.txt").resolve())}
    assert material.skipped == {"thinking": 1, "narration": 1, "tool call": 1, "tool output": 1, "looking around": 1}


REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nUse uv"


@pytest.mark.parametrize(
    ("prompt", "text"),
    [
        (user("<ide_opened_file>a.py</ide_opened_file>", "Fix it"), "Fix it"),
        (user("<ide_selection>x</ide_selection>Fix it\n<system-reminder>\nrecalled\n</system-reminder>"), "Fix it"),
        (user("<command-name>/plan</command-name>\n<command-args>use Redis</command-args>"), "/plan use Redis"),
        (user("Is `<bash-input>x</bash-input>` a <b>tag</b>?"), "Is `<bash-input>x</bash-input>` a <b>tag</b>?"),
        (user("Why <system-reminder> here?"), "Why <system-reminder> here?"),
        (user("[Request interrupted by user]Stop that"), "Stop that"),
        (user({"type": "image"}, "See this"), "See this"),
        (user(OUTPUT, "And hurry"), "And hurry"),
        (user({**OUTPUT, "content": REFUSAL, "is_error": True}), "Use uv"),
        (user(OUTPUT, toolUseResult={"questions": [], "answers": {"DB?": "SQLite"}}), "Asked: DB?\nAnswered: SQLite"),
        (queued("Also the docs", commandMode="prompt"), "Also the docs"),
        (queued([{"type": "text", "text": "Also the docs"}]), "Also the docs"),
        (user("a\0b\r\n\ud800"), "ab\n\ufffd"),
    ],
)
def test_what_the_person_typed_is_found(tmp_path: Path, prompt: Record, text: str) -> None:
    assert [(part.speaker, part.text) for part in transcript(tmp_path, prompt).parts] == [("user", text)]


@pytest.mark.parametrize(
    ("noise", "reason"),
    [
        (user("Recalled", isMeta=True), "injected context"),
        (user("Stop hook feedback:\nrun the tests"), "injected context"),
        (user("<task-notification>done</task-notification>"), "injected context"),
        (user("Hello", origin={"kind": "peer"}), "injected context"),
        (queued("Done", commandMode="task-notification"), "injected context"),
        (record("attachment", attachment={"type": "hook_additional_context", "content": "x"}), "injected context"),
        (user("So far", isCompactSummary=True), "compaction summary"),
        (user("Warmup", isSidechain=True), "sub-agent"),
        (user("[Request interrupted by user for tool use]"), "interruption"),
        (user("<command-name>/clear</command-name><command-args></command-args>"), "command"),
        (user("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"), "command output"),
        (user({**OUTPUT, "content": REFUSAL}), "tool output"),
        (assistant("Overloaded", isApiErrorMessage=True), "API error"),
        (assistant("Checking.", stop="tool_use"), "unfinished turn"),
        (assistant("Good. Let me read a.py first."), "unfinished turn"),
        (record("progress"), "bookkeeping"),
    ],
)
def test_the_rest_is_counted(tmp_path: Path, noise: Record, reason: str) -> None:
    material = transcript(tmp_path, noise)

    assert (material.parts, material.skipped) == ([], {reason: 1})


def test_a_growing_file_only_gains_parts(tmp_path: Path) -> None:
    records = [
        *(user("One"), assistant("Looking.", stop="tool_use"), assistant(CALL), user(OUTPUT), queued("Two")),
        *(assistant("Done."), assistant("Let me know."), user("Stop hook feedback: test"), assistant("Testing:")),
        *(assistant(CALL), user(OUTPUT), assistant("Passed.", stop="end_turn"), assistant("More", CALL)),
    ]
    whole = transcript(tmp_path, *records)

    assert said(whole) == ["One", "Two", "Done.", "Let me know.", "Passed."]
    for length in range(1, len(records)):
        parts = transcript(tmp_path, *records[:length], tail=json.dumps(records[length])[:40]).parts
        assert parts == whole.parts[: len(parts)]


def test_duplicates_and_bad_lines(tmp_path: Path) -> None:
    prompt = user("Once")
    material = transcript(tmp_path, prompt, prompt, tail="oops\n\n[1]\n" + '{"a":' * 50_000 + '\n{"type": "us')

    assert said(material) == ["Once"]
    assert material.skipped == {"duplicate": 1, "bad line": 3, "unfinished last line": 1}


def test_a_complete_last_line_needs_no_newline(tmp_path: Path) -> None:
    assert said(transcript(tmp_path, tail=json.dumps(user("Last")))) == ["Last"]


def test_an_overlong_line_is_passed_over(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("erstwhile.files.readers.file.MAX_LINE_CHARACTERS", 1000)
    material = transcript(tmp_path, user("Before"), user("x" * 50_000), user("After"))

    assert (said(material), material.skipped) == (["Before", "After"], {"overlong line": 1})


def test_a_resumed_session_has_its_own_id(tmp_path: Path) -> None:
    assert transcript(tmp_path, user("Old", sessionId="s0"), user("New")).origin == "claude-code:s1"


def test_titles_in_order_of_preference(tmp_path: Path) -> None:
    records = [
        user("Use the key " + "k" * 90, uuid="p"),
        {"type": "summary", "summary": "Another session", "leafUuid": "elsewhere"},
        {"type": "summary", "summary": "Summary", "leafUuid": "p"},
        {"type": "custom-title", "customTitle": "Mine"},
        {"type": "ai-title", "aiTitle": "Generated"},
    ]

    titles = [transcript(tmp_path, *records[:length]).title for length in (2, 3, 5)]

    assert titles == ["Use the key…", "Summary", "Mine"]
    assert transcript(tmp_path, *records[:3], records[4]).title == "Generated"


KEYS = "type message content text uuid timestamp attachment prompt origin kind subtype summary stop_reason sessionId"
WORDS = ["user", "assistant", "attachment", "queued_command", "text", "tool_result", "tool_use", "summary", ""]
values = st.recursive(
    st.none() | st.integers() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(kind=st.sampled_from(WORDS), key=st.sampled_from(KEYS.split()), value=values)
def test_no_shape_of_record_stops_the_reader(
    tmp_path_factory: pytest.TempPathFactory, kind: str, key: str, value: Any
) -> None:
    odd = {**record(kind, message={"content": value}), key: value}

    assert said(transcript(tmp_path_factory.getbasetemp(), user("Hello"), odd))[0] == "Hello"


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample transcripts are kept outside the repository")
def test_real_transcripts() -> None:
    materials = {path.stem[:8]: material for path in files_under(SAMPLES) for material in read(path)}

    for name, turns in {"03eb5929": 7, "5ed31c36": 1, "71c9afe9": 1, "b45ad5d8": 1, "agent-ae": 0}.items():
        assert [part.speaker for part in materials[name].parts if not part.step] == ["user", "assistant"] * turns
        assert not any(part.text.startswith("<") for part in materials[name].parts)
