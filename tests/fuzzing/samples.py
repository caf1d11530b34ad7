"""A small, valid sample of each format that a reader knows: a folder, as names with their content."""

import json
import sqlite3
from contextlib import closing

from erstwhile.files.readers.memories.epimemer import SECTIONS
from tests.files.readers.memories import stores

AT, LATER = "2025-03-01T10:00:00Z", "2025-04-01T10:00:00+02:00"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def _text(text, type="text"):
    return {"type": type, "text": text}


def _turn(type, uuid, content, message=None, **more):
    place = {"sessionId": "s", "cwd": "/harbour", "gitBranch": "main", "timestamp": AT}
    return {"type": type, "uuid": uuid, **place, "message": {"content": content, **(message or {})}, **more}


_REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said: Wait."
_REMEMBER = {"type": "tool_use", "id": "t", "name": "mcp__erstwhile__remember"}
_CLAUDE_CODE = lines(
    _turn("user", "1", "<command-name>/go</command-name><command-args>north</command-args> Paint it."),
    _turn("assistant", "2", [_text("Let me look."), _REMEMBER], {"id": "m", "stop_reason": "tool_use"}),
    _turn("user", "3", [{"type": "tool_result", "tool_use_id": "t", "is_error": True, "content": _REFUSAL}]),
    _turn("user", "4", [{"type": "tool_result"}], toolUseResult={"questions": [], "answers": {"Hue?": "Blue"}}),
    _turn("attachment", "5", "", attachment={"type": "queued_command", "prompt": "Oars too", "origin": {"kind": ""}}),
    _turn("assistant", "6", [_text("It is blue. Now I'll rest.")], {"id": "n"}),
    {"type": "summary", "leafUuid": "6", "summary": "Painting"},
    {"type": "custom-title", "customTitle": "Boat"},
)
_CODEX = lines(
    *(
        {"timestamp": AT, "type": type, "payload": payload}
        for type, payload in [
            ("session_meta", {"id": "c", "cwd": "/harbour", "git": {"branch": "main"}, "source": {}}),
            ("response_item", {"type": "message", "role": "user", "content": [_text("<skill>a</skill> Row.")]}),
            ("event_msg", {"type": "user_message", "message": "Row.", "turn_id": "1"}),
            ("response_item", {"type": "function_call"}),
            ("event_msg", {"type": "item_completed", "item": {"type": "AgentMessage", "content": [_text("Rowed.")]}}),
            ("event_msg", {"type": "thread_rolled_back", "num_turns": 0}),
            ("event_msg", {"type": "thread_name_updated", "thread_name": "Oars"}),
        ]
    )
)


def _node(parent, role, content, **more):
    return {"parent": parent, "message": {"author": {"role": role}, "create_time": 1.7e9, "content": content, **more}}


_CHATGPT = {
    "id": "g",
    "title": "Tides",
    "create_time": 1.7e9,
    "current_node": "c",
    "mapping": {
        "a": _node(None, "user", {"parts": ["When is high tide?", {"text": "Today"}], "user_profile": "Sails"}),
        "b": _node("a", "assistant", {"content_type": "text", "parts": ["Sails a lot."]}, recipient="bio"),
        "c": _node("b", "assistant", {"parts": ['At \ue200entity\ue202["a","Faro"]\ue201【1†x】']}, metadata={}),
    },
}
_ATTACHED = [{"file_name": "a.txt", "extracted_content": "# Knots\nBowline"}]
_CLAUDE_AI = [
    {
        "uuid": "a",
        "name": "Knots",
        "created_at": AT,
        "chat_messages": [
            {"uuid": "1", "sender": "human", "text": "Which knot?", "created_at": AT, "attachments": _ATTACHED},
            {"uuid": "2", "sender": "assistant", "parent_message_uuid": "1", "content": [_text("A bowline.")]},
        ],
    },
    {
        "conversations_memory": "Sails",
        "project_memories": {"p": "Rows"},
        "memory_files": [{"path": "a", "content": "b"}],
    },
    {"uuid": "p", "name": "Boat", "prompt_template": "Be brief", "docs": [{"filename": "a", "content": "Hull"}]},
]
CHATS = [
    {"projects/-harbour/s.jsonl": _CLAUDE_CODE, "projects/-harbour/memory/a.md": "---\nname: Hue\n---\nBlue"},
    {"rollout.jsonl": _CODEX},
    {"conversations.json": lines([_CHATGPT]), "user.json": "{}"},
    {"conversations.json": lines(_CLAUDE_AI)},
]

NOTE = """---
title: Trip
tags: [sea, "#boat"]
date: 2025-03-01
author: &a [Ana]
crew: {all: *a}
---
# Trip #
See [[Faro#Port|the port]], `code` and [a map](<Maps/south coast.md> "x") #travel

Costs
-----
- 4 euros

```sh
# no heading
```
<!-- unseen -->
"""
_PAGE = """<!DOCTYPE html><html><head><meta charset="utf-8"><meta name="date" content="2025-03-01"><title>Port</title>
<style>/* a */ .gone { display: none } @media print { p { opacity: 0 } }</style></head><body><h1>Port</h1>
<p class="gone" style="left: 0">a</p><pre>b &amp; c</pre><table><tr><td>d<br>e</table><h2 id="f">Cranes</h2>Two"""
_LETTER = """From: =?utf-8?q?Zo=C3=AB?= <z@example.org>
To: "Bo" <b@example.org>, crew: a@example.org (Ana);
Subject: Keys
Date: Sun, 1 May 2022 09:00:00 +0100
Content-Type: multipart/mixed; boundary="b"

--b
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: quoted-printable

<p>In the shed=2E</p>
--b
Content-Disposition: attachment; filename*=utf-8''a.txt

a
--b--
"""
EPUB = {
    "META-INF/container.xml": '<container><rootfile full-path="c.opf"/></container>',
    "META-INF/encryption.xml": '<a><EncryptionMethod Algorithm="http://www.idpf.org/2008/embedding"/></a>',
    "c.opf": '<package><title>North</title><creator>Ida</creator><item id="a" href="a%20b.xhtml"/>'
    '<item id="n" href="nav" properties="nav"/><itemref idref="a"/></package>',
    "nav": '<html><nav><li><a href="a%20b.xhtml#f">Ice</a><li><span>Floes</span></li></li></nav></html>',
    "a b.xhtml": '<html><body><h1>Ice</h1><p id="f">We rowed.</p></body></html>',
}
DOCUMENTS = [
    {"a.md": NOTE, ".gitignore": "*.log\n!/b/**/[a-c]?.md\n", "b/c.log": "a"},
    {"a.txt": "Salt\n\nby Mira Voss\n\nChapter 1\nThe Mule\n\nIt stood.\n\nCHAPTER II. Rain\n\nIt fell.\n"},
    {"a.txt": "# Saved\n[2025-03-01] - Ana sails.\n- [unknown] - Bo rows.\n"},
    {"a.html": _PAGE},
    {"a.json": lines({"title": "Plan", "risks": [{"what": "Flood", "cost": 1.5, "open": True}], "tags": ["a", None]})},
    {"a.srt": "1\n00:00:01,000 --> 00:00:03,000\nAna: The <i>lamp</i>\n\n2\n00:00:03,000 --> 00:00:05,000\n{\\a}is on"},
    {"a.vtt": "WEBVTT\n\nSTYLE\n::cue {}\n\nNOTE a\n\nid\n00:01.000 --> 00:02.000 line:0\n<v.a Bo>Fish &amp; chips\n"},
    {"a.eml": _LETTER},
    {"a.mbox": f"From z@example.org Sun May  1 09:00:00 2022\n{_LETTER}"},
    {"a.csv": 'sep=;\nStock\nitem;shelf\n"oak; ""dry""";B4\n'},
    {"a": "a\tb\tc\n1\t2\t3\n4\t5\t6\n"},
    EPUB,
]


def _row(id, **more):
    return {"id": id, "created_at": AT, "judged_by": {"agent_id": "j"}, **more}


def _fact(id, type="fact", **more):
    return {"node_type": type, "node": _row(id, content=f"Pier {id} stands", source_id="s", **more)}


def _edge(source, type, target, **more):
    return {"src_id": source, "type": type, "dst_id": target, **more}


_TIMELINE = {
    "name": "Town",
    "reference_time": AT,
    "timepoints": [{"id": "p", "start": AT, "end": LATER}, {"id": "q", "label": "the flood"}],
    "constraints": [{"id": "c", "earlier_id": "p", "later_id": "q", "source_id": "d", "asserted_at": AT}],
    "temporal_contradictions": [{"id": "x", "edges": [{"constraint_id": "c"}, {"constraint_id": "c"}]}],
    "recurrences": [{"id": "r", "label": "Market", "rule": {"period": "P7D", "anchor": AT}, "bounds": {"a": 1}}],
}
_EPIMEMER = {
    "documents": [_row("d", source="Notes", content="Piers.", metadata={"a": 1}, published_at={"at": AT})],
    "segments": [_row("s", source_id="d", text="Piers.", span_start=0)],
    "agents": [_row("j", name="Jo")],
    "metacontexts": [_row("m", content="Saga", description="A tale")],
    "relation_labels": [_row("l", name="near", description="Close by")],
    "decisions": [{"kind": "retention", "subject_ids": ["so"], "covers": ["old"], "decided_at": LATER}],
    "timelines": [_row("t", **_TIMELINE)],
    "nodes": [
        _fact("topic", "topic", metadata={"previous_names": [{"name": "Quay"}]}),
        _fact("old", status="historical", superseded_at=LATER, lifecycle=[{"counterpart": "new"}]),
        _fact("typo", status="corrected"),
        _fact("new", claim_kind="event", value={"confidence": 0.5}),
        _fact("so", "inference"),
        _fact("tale"),
    ],
    "edges": [
        _edge("old", "sourced_from", "d", validity=[{"start": {"at": AT}, "end": {"label": "the flood"}}]),
        _edge("typo", "superseded_by", "new"),
        _edge("old", "evidence_superseded", "so"),
        _edge("new", "timelink", "t", metadata={"timepoint_id": "p"}),
        _edge("new", "tagged_with_topic", "topic"),
        _edge("so", "related", "topic", label="near", metadata={"a": 1}),
        _edge("tale", "has_metacontext", "m"),
        _edge("so", "contradiction", "tale"),
    ],
}
_COUNTS = {name: len(rows) for name, rows in _EPIMEMER.items()}
_MEM0 = {"id": "1", "memory": "Sails", "user_id": "ana", "created_at": AT, "categories": ["a"], "metadata": {"a": 1}}
_OPEN_MEMORY = {
    "user": {"user_id": "ana"},
    "apps": [],
    "categories": [{"id": "c", "name": "sea"}],
    "memories": [{"id": "1", "content": "Rows", "category_ids": ["c"], "state": "archived", "type": "decision"}],
    "relations": [{"source": "Ana", "relationship": "owns", "target": "Boat"}],
}
_ESIM = {
    "nodes": [
        {"labels": ["Need"], "n": {"id": "n", "name": "Shelter", "content": "Stay dry", "created_at": AT, "cost": "2"}},
        {"labels": ["Signal"], "n": {"id": "s", "concrete_data": "A leak", "status": "resolved", "altitude": "belief"}},
    ],
    "relationships": [{"from": "s", "type": "SIGNALS", "to": "n", "props": {"order": 1}}] * 2,
}
_SIGNED = "---\nschema: 1\nscrubVersion: 1\ncreated: 2025-03-01\n"
_ENGRAM = "---\nCategory: a\nDurability: permanent\nTags: [a, b]\nDate: 2025-03-01\n---\n"
_GRAPH_EDGE = {"from_id": "a", "to_id": "b", "relation": "SUPERSEDES", "weight": 0.5, "valid_at": AT, "evidence": "e"}


_HISTORY = f"""
    CREATE TABLE history (memory_id, old_memory, new_memory, event, created_at);
    INSERT INTO history VALUES ('1', NULL, 'Rows', 'ADD', '{AT}'), ('1', 'Rows', NULL, 'DELETE', '{LATER}');
"""


def _database(sql):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"PRAGMA page_size = 512; {sql}")
        return database.serialize()


MEMORIES = [
    {"manifest.json": lines({"format_version": 1, "epimemer_version": "1", "counts": _COUNTS})}
    | {f"{name}.jsonl": lines(*_EPIMEMER.get(name, ())) for name in SECTIONS},
    {"a.json": lines({"results": [_MEM0 | {"expiration_date": LATER, "confidence": 0.5}]})},
    {"a.jsonl": lines(_MEM0, _MEM0 | {"id": "2", "state": "deleted"})},
    {"memories.json": lines(_OPEN_MEMORY)},
    {"a.md": f"---\nid: 1\ncreated_at: {AT}\nconfidence: 1\ncategories:\n  - sea\n---\nSails\n"},
    {"history.db": _database(_HISTORY)},
    {"claude-mem.db": _database(stores.CLAUDE_MEM)},
    {"chroma.sqlite3": _database(stores.PALACE)},
    {"knowledge_graph.sqlite3": _database(stores.KNOWLEDGE_GRAPH)},
    {"a.json": lines(_ESIM)},
    {
        "memory.jsonl": lines(
            {"type": "entity", "name": "Ana", "entityType": "person", "observations": ["Sails"], "createdAt": AT},
            {"type": "relation", "from": "Ana", "relationType": "owns", "to": "Boat", "since": 2020},
        )
    },
    {
        "a.jsonl": lines(
            {"record": "node", "id": "a", "type": "Event", "name": "Launch", "props": {"what": "It swam", "date": AT}},
            {"record": "node", "id": "b", "type": "Fact", "name": "Hull", "first_seen": AT, "props": {}},
            {"record": "node", "id": "c", "type": "Person", "name": "Ana", "props": {"aliases": ["A"]}},
            {"record": "edge", **_GRAPH_EDGE},
            {"record": "edge", **_GRAPH_EDGE, "to_id": "c", "relation": "RELATED_TO", "invalid_at": LATER},
        )
    },
    {
        "a.jsonl": lines(
            {"kind": "thesis", "id": "t", "occurred": AT, "summary": "Go north", "attributes": {"agent": "Jo"}},
            {"kind": "outcome", "id": 1, "occurred": LATER, "summary": "Ice", "attributes": {"thesis": "t"}},
            {"kind": "sighting", "id": "s", "occurred": AT, "summary": "Ice"},
        )
    },
    {
        "a.md": "---\ntitle: Boat\ntype: thing\npermalink: boat\ntags: a, b\nmodified: 2025-03-01T10:00:00\n---\n"
        "## Observations\n- [decision] Oak #wood (dry)\n- [1:20] `a`\n- made_by [[crew/ana|Ana]] (alone)\n\n[[Faro]]\n"
    },
    {
        "a.md": f"{_ENGRAM}# Tie up\n**Trigger:** wind\n## Supersedes\n- b.md\n",
        "b.md": f"{_ENGRAM}# Drift\n## Supersedes\nNone\n",
    },
    {
        "notes/a.md": f"{_SIGNED}id: a\nkind: lesson\nsources: [note:b, url:x]\nsupersedes: b\ntags: a\n---\n# A\nTie",
        "notes/b.md": f"{_SIGNED}id: b\nstatus: superseded\nvalid_until: 2025-04\naliases: [B]\n---\nDrift",
        "_archive/c.md": f"{_SIGNED}title: C\nmerged_into: a\nuntrusted_origin: true\n---\nKnots",
        "_raw/t.md": f"{_SIGNED}---\n## Turn 1: User ({AT})\nHello\n## Turn 2: Assistant\nAhoy",
        "_inbox/d.md": "Later",
    },
]
