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
