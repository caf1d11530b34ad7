import json
from pathlib import Path

import pytest
import zstandard

from erstwhile.files.readers import read
from erstwhile.model.errors import Refused

pytestmark = [pytest.mark.no_space, pytest.mark.slow_on_postgres]


def found(name, content, encoding="utf-8"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
    return list(read(path))


def said(material):
    return [(part.speaker, part.text) for part in material.parts]


def node(parent, role, text, at=1_700_000_000, **more):
    content = {"content_type": "text", "parts": [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "create_time": at, "content": content} | more}


def chat(id, text):
    return {"id": id, "create_time": 1_700_000_000, "mapping": {"a": node(None, "user", text)}}


def test_chatgpt_keeps_the_shown_branch_and_its_memories_apart():
    mapping = {
        "a": node(None, "user", "I moved to Porto."),
        "old": node("a", "assistant", "Regenerated away."),
        "b": node("a", "assistant", "Lives in Porto.", recipient="bio"),
        "c": node("b", "tool", "Model set context updated."),
        "d": node("c", "assistant", 'Enjoy \ue200entity\ue202["city","Porto"]\ue201!\ue200cite\ue202t0\ue201', 1.8e9),
    }
    private = chat("2", "Hush") | {"is_do_not_remember": True}

    talk, memory, hushed = found("c.json", {"conversations": [{"id": "1", "mapping": mapping}, private]})

    assert said(talk) == [("user", "I moved to Porto."), ("assistant", "Enjoy Porto!")]
    assert (said(memory), hushed.parts) == ([("assistant", "Lives in Porto.")], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bad_conversation_costs_only_itself(encoding):
    long = 'a "quoted" \\ ]} ' * 200_000 + "end"
    items = [json.dumps(chat("1", long)), '{"mapping": oops}', '{"title": "Lost"}', json.dumps(chat("2", "Last"))]

    first, broken, lost, last = found("c.json", f"[{','.join(items)}]", encoding)

    assert (said(first), said(last)) == ([("user", long)], [("user", "Last")])
    assert "item 2" in str(broken)
    assert '"Lost"' in str(lost)


def test_an_export_that_breaks_off_says_so():
    with pytest.raises(Refused, match="breaks off in item 2"):
        found("c.json", json.dumps([chat("1", "One"), chat("2", "Two")])[:-9])


def test_claude_ai_takes_text_blocks_of_the_newest_branch():
    def message(id, parent, sender, text, day):
        content = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": text}]
        about = {"uuid": id, "parent_message_uuid": parent, "created_at": f"2025-01-0{day}T00:00:00Z"}
        return about | {"sender": sender, "text": "placeholder", "content": content}

    messages = [("a", "root", "human", "Hi", 1), ("c", "a", "assistant", "New", 3), ("b", "a", "assistant", "Old", 2)]

    (talk,) = found("c.dat", [{"uuid": "1", "name": "", "chat_messages": [message(*one) for one in messages]}])

    assert (talk.title, said(talk)) == ("Hi", [("user", "Hi"), ("assistant", "New")])


def test_claude_ai_memories_and_projects_are_read_and_account_files_are_not():
    memories = found("e/memories.json", [{"conversations_memory": "Likes tea.", "project_memories": {"p": "Uses Go."}}])
    project = found("e/p.json", {"uuid": "p", "prompt_template": "Be brief.", "docs": [{"content": "Spec."}]})
    logins = found("e/light_metadata/logins.txt", "Signed in from home.")

    texts = [part.text.splitlines()[-1] for one in memories + project + logins for part in one.parts]
    assert texts == ["Likes tea.", "Uses Go.", "Be brief.", "Spec."]
    with pytest.raises(Refused, match="Download the zips"):
        found("manifest-1.json", {"data_files": [{"export_url": "x"}]})


def rollout(id, *payloads, **meta):
    lines = [{"type": "session_meta", "payload": {"id": id, "cwd": "/gone/app"} | meta}]
    lines += [{"type": "response_item" if "role" in one else "event_msg", "payload": one} for one in payloads]
    return "".join(json.dumps(line) + "\n" for line in lines)


def item(kind, text, turn, **more):
    return {"type": "item_completed", "turn_id": turn, "item": {"type": kind, "content": [{"text": text}]} | more}


def test_codex_keeps_each_message_once_without_narration_or_rolled_back_turns():
    turns = [
        {"role": "user", "content": [{"text": "Add retries"}]},
        item("UserMessage", "Add retries", "t1"),
        item("AgentMessage", "Looking.", "t1", phase="commentary"),
        item("AgentMessage", "Added.", "t1"),
        {"type": "user_message", "message": "Delete it all"},
        {"type": "agent_message", "message": "Deleted."},
        {"type": "thread_rolled_back", "num_turns": 1},
    ]
    Path("fork.jsonl.zst").write_bytes(zstandard.compress(rollout("2", *turns, forked_from_id="1").encode()))

    (parent,), (fork,) = found("r.jsonl", rollout("1", *turns)), read(Path("fork.jsonl.zst"))
    (helper,) = found("s.jsonl", rollout("3", *turns, source={"subagent": "review"}))

    assert said(parent) == [("user", "Add retries"), ("assistant", "Added.")]
    assert [part.origin for part in fork.parts] == [part.origin for part in parent.parts]
    assert helper.parts == []


def test_codex_without_events_drops_the_turns_that_nobody_typed():
    texts = ["# AGENTS.md instructions", "<environment_context>x</environment_context>", "Fix the build"]

    (talk,) = found("r.jsonl", rollout("1", *({"role": "user", "content": [{"text": text}]} for text in texts)))

    assert said(talk) == [("user", "Fix the build")]


def test_claude_codes_memory_belongs_to_the_folder_of_its_sessions():
    found("projects/-gone-my-app/s.jsonl", '{"type": "system", "parentUuid": null, "cwd": "/gone/my.app"}\n')

    (note,) = found("projects/-gone-my-app/memory/tests.md", "---\nname: Testing\n---\nUse pytest.")

    assert (note.title, note.directory) == ("Testing", "/gone/my.app")


@pytest.mark.parametrize("space", [" ", "\N{NO-BREAK SPACE}"])
def test_memory_lines_keep_their_dates(space):
    (lines,) = found("m.txt", "```\n[2024-01-02] - Ana moved\n[unknown] - Likes tea\n```".replace(" ", space))

    assert [part.at for part in lines.parts] == [1_704_153_600_000_000, None]


def with_canvas(*steps):
    """Return the text of each canvas after these steps, which are calls and the tool's replies."""
    mapping = {"0": node(None, "user", "Write the rules.")}
    for number, step in enumerate(steps):
        if isinstance(step, tuple):
            message = node(str(number), "tool", step[0], metadata={"canvas": step[1]})
        else:
            recipient = "canmore.update_textdoc" if "updates" in step else "canmore.create_textdoc"
            message = node(str(number), "assistant", json.dumps(step), recipient=recipient)
        mapping[str(number + 1)] = message
    _, *canvases = found("c.json", [{"id": "1", "mapping": mapping}])
    return {canvas.title: "".join(part.text for part in canvas.parts) for canvas in canvases}


def update(pattern, replacement, multiple=False):
    return {"updates": [{"pattern": pattern, "replacement": replacement, "multiple": multiple}]}


RULES = {"name": "Rules", "type": "document", "content": "Boats return by dusk.\nBoats are locked."}


@pytest.mark.parametrize(
    ("steps", "text"),
    [
        ([], RULES["content"]),
        ([update(r"by (\w+)", r"before \1")], "Boats return before dusk.\nBoats are locked."),
        ([update("Boats", "Oars", multiple=True)], "Oars return by dusk.\nOars are locked."),
        ([update("dusk.*locked", "six")], "Boats return by six."),
        ([update(".*", r"Logs are in C:\new.", multiple=True)], r"Logs are in C:\new."),
        ([update(".*", "Refused."), ("Failed with error.", {})], RULES["content"]),
    ],
)
def test_a_canvas_is_kept_as_it_last_stood(steps, text):
    assert with_canvas(RULES, *steps) == {"Rules": text}


@pytest.mark.parametrize("pattern", ["typed by hand", "(unclosed", "(a{9999}){9999}", r"(?:.|..|...)*(?<!\.)\Z"])
def test_an_edit_that_cannot_be_placed_is_kept_after_the_canvas(pattern):
    text = with_canvas(RULES, update(pattern, "Wear a vest."))["Rules"]

    assert text.startswith(RULES["content"])
    assert text.endswith("Wear a vest.")


def test_an_update_goes_to_the_canvas_that_its_reply_names():
    first, second = ("Done", {"textdoc_id": "a"}), ("Done", {"textdoc_id": "b"})

    canvases = with_canvas(RULES, first, {"name": "Fees", "content": "Ten."}, second, update(".*", "None."), first)

    assert canvases == {"Rules": "None.", "Fees": "Ten."}


def test_claude_ai_keeps_artifacts_and_the_files_that_were_handed_over():
    def use(name, **given):
        return {"type": "tool_use", "name": name, "input": given}

    blocks = [
        use("artifacts", id="r", command="create", title="Rules", content="Back by dusk."),
        use("artifacts", id="r", command="update", old_str="dusk", new_str="six"),
        use("artifacts", id="r", command="rewrite", content="Refused."),
        {"type": "tool_result", "is_error": True},
        use("create_file", path="/home/claude/scratch.py", file_text="print(1)"),
        use("create_file", path="/mnt/user-data/outputs/fees.md", file_text="Ten a year."),
        use("str_replace", path="/mnt/user-data/outputs/fees.md", old_str="Ten", new_str="Twelve"),
    ]

    _, *documents = found("c.json", [{"uuid": "1", "chat_messages": [{"sender": "assistant", "content": blocks}]}])

    texts = {document.title: document.parts[0].text for document in documents}
    assert texts == {"Rules": "Back by six.", "fees.md": "Twelve a year."}


@pytest.mark.parametrize(
    ("context", "typed"),
    [
        ("# Files mentioned by the user:\n\n## a.png: /tmp/a.png", "Fix it"),
        ("# Context from my IDE setup:\n\n## Open tabs:\n- a.py", "Fix it"),
        ("# Selected text:\n\n## My request:\nquoted", "Fix it"),
        ('<in-app-browser-context source="ui">\nhttp://shop.test\n</in-app-browser-context>', "Fix it"),
        ("# Diff comments:\n\n## User Comment 1\nFile: a.py\nComment:\nToo slow", "Too slow\n\nFix it"),
        (
            '# Response annotations:\n<response-annotations>[{"text": "x", "annotation": "No"}]</response-annotations>',
            "No\n\nFix it",
        ),
        ("# My own heading", "# My own heading\n\n## My request:\nFix it"),
    ],
)
def test_codex_keeps_only_what_was_typed_in_the_app(context, typed):
    (talk,) = found("r.jsonl", rollout("1", item("UserMessage", f"{context}\n\n## My request:\nFix it", "t")))

    assert said(talk) == [("user", typed)]


def paged(path, thread, *prompts, after=None):
    """Write a rollout of prompts, which may go on from another up to an ordinal."""
    meta = {"history_base": {"thread_id": after[0], "end_ordinal_exclusive": after[1]}} if after else {}
    lines = rollout(thread, *(item("UserMessage", prompt, prompt) for prompt in prompts), **meta).splitlines()
    numbered = (json.loads(line) | {"ordinal": n} for n, line in enumerate(lines, after[1] if after else 0))
    data = "".join(json.dumps(record) + "\n" for record in numbered).encode()
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(zstandard.compress(data) if path.suffix == ".zst" else data)
    return path


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.zst"])
def test_each_rollout_of_a_reverted_thread_gives_the_thread_as_it_stands(suffix):
    first = paged(f"sessions/2026/01/01/rollout-2026-01-01T10-00-00-t.{suffix}", "t", "Kept", "Reverted")
    second = paged(f"sessions/2026/01/02/rollout-2026-01-02T10-00-00-t_a.{suffix}", "t", "Dropped", after=("t", 2))
    third = paged("sessions/2026/02/01/rollout-2026-02-01T10-00-00-t_b.jsonl", "t", "Instead", after=("t", 2))
    fork = paged("archived_sessions/rollout-2026-02-02T10-00-00-f.jsonl", "f", "Forked", after=("a", 4))
    names = [{"id": "t", "thread_name": name} for name in ("Old name", "New name")]
    Path("session_index.jsonl").write_text("".join(json.dumps(name) + "\n" for name in names))

    for path in (first, second, third):
        (talk,) = read(path)
        assert (talk.origin, talk.title) == ("codex:t", "New name")
        assert [part.text for part in talk.parts] == ["Kept", "Instead"]
    (forked,) = read(fork)
    assert (forked.origin, [part.text for part in forked.parts]) == ("codex:f", ["Kept", "Dropped", "Forked"])


def test_a_rollout_without_the_one_it_goes_on_from_says_so():
    (talk,) = read(paged("rollout-2026-01-02T10-00-00-t_a.jsonl", "t", "Instead", after=("t", 2)))

    assert said(talk) == [("user", "Instead")]
    assert talk.skipped["earlier rollouts of a thread that are missing"] == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("keys.json", {"author": "Ana", "mapping": {"a": "Harbour"}}),
        ("app.json", {"name": "Harbour", "tables": {"chat_messages": {"uuid": "text"}}}),
        ("agent.json", {"name": "Harbour", "memory_files": ["a.md"]}),
        ("note.md", "Harbour\n\n```\n---\nid: 1\ncreated_at: 2024\nconfidence: 1\ncategories: a\n---\nText\n```"),
    ],
)
def test_a_file_that_only_shares_some_keys_with_an_export_is_a_document(name, content):
    (document,) = found(name, content)

    assert document.type == "document"
    assert "Harbour" in "".join(part.text for part in document.parts)
