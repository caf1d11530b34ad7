"""A few weeks of a small team, which leave something in each part of a home. `record.py` keeps what they leave."""

import json
from pathlib import Path

from erstwhile import Memory
from tests.driving import run_json

PROJECT = "example.com/acme/shop"
PASSPHRASE = "a passphrase for the tests"
SECRET_PLAN = "The plan is to buy the rival in the autumn."

_KITCHEN = """
[types.recipe]
kind = "note"
fields.course = { values = ["starter", "main"], required = true }
"""
_NOTE = "---\ntags: [ops]\nowner: '[[Ana]]'\n---\n# Runbook\n\nRestart the queue before the workers. 東京 🎉\n"


def transcript(session, *turns):
    """As Claude Code writes one."""
    lines = []
    for number, text in enumerate(turns):
        role = "assistant" if number % 2 else "user"
        lines.append(
            {
                "type": role,
                "message": {"role": role, "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"},
                "uuid": f"{session}-{number}",
                "parentUuid": lines[-1]["uuid"] if lines else None,
                "sessionId": session,
                "cwd": "/shop",
                "timestamp": f"2025-02-11T09:0{number}:00Z",
            }
        )
    return "".join(f"{json.dumps(line)}\n" for line in lines)


TRANSCRIPT = transcript(
    "first",
    *("Redis is one more thing to run. Keep the job queue in Postgres.", "Done. Workers claim jobs with SKIP LOCKED."),
    *(SECRET_PLAN, "Noted."),
)


class Story:
    """Runs in the working directory, on the home of the environment. `replies` has each call's name and reply."""

    def __init__(self, home):
        self.replies, self.ids = [], {}
        self._home = home

    def tell(self):
        self._owner_begins()
        with Memory(actor="claude-code", project=PROJECT) as self._agent:
            self._agent_works()
            self._agent_tends()
            self._agent_reads()
        self._owner_tends()
        return self

    def _command(self, words, *more, **options):
        self.replies.append((f"command {words}", reply := run_json(*words.split(), *more, **options)))
        return reply

    def _tool(self, name, *given, **arguments):
        self.replies.append((f"tool {name}", reply := getattr(self._agent, name)(*given, **arguments)))
        return reply

    def _remember(self, name, text, **more):
        reply = self._tool("remember", [{"text": text, **more}], reason="it was said", certainty=0.8, model="m-1")
        self.ids |= {name: reply["memories"][0]["id"], f"{name}'s change": reply["change"]}

    def _revise(self, name, action, others=(), **more):
        revision = {"id": self.ids[name], "action": action, "others": [self.ids[other] for other in others]}
        return self._tool("revise", [revision | more])

    def _owner_begins(self):
        (self._home / "vault").mkdir(parents=True)
        (self._home / "config.toml").write_text('actor = "ana"\n\n[backup]\ndaily = false\n')
        (self._home / "vault" / "Runbook.md").write_text(_NOTE, encoding="utf-8")
        Path("kitchen.toml").write_text(_KITCHEN)
        Path("first.jsonl").write_text(TRANSCRIPT)
        self._command("sync")
        self._command("vocabulary add", "kitchen.toml")
        self._command("import", "first.jsonl", "--project", PROJECT)
        said = self._command("remember", "We deploy on Tuesdays.", "--type", "decision", "--project", PROJECT)
        self.ids["deploys"] = said["memories"][0]["id"]

    def _agent_works(self):
        for city, year in (("Lisbon", "2019"), ("Porto", "2025-03")):
            home = {"subject": "Ana", "relation": "lives_in", "object": city, "valid_from": year}
            self._remember(city, f"Ana lives in {city}.", **home)
        (passage, *_) = self._tool("search", "Redis", kinds=["passage"])["results"]
        self._remember(
            "queue",
            "Background jobs are queued in Postgres.",
            type="decision",
            fields={"rationale": "One less service to run.", "rejected": ["Redis"]},
            evidence=[{"passage": passage["id"], "quote": "Keep the job queue in Postgres"}],
            about=["Postgres"],
            tags=["infrastructure"],
            confidence=0.9,
            importance=0.7,
        )
        self._remember("inference", "A slow database delays jobs.", type="inference", premises=[self.ids["queue"]])
        self._remember("event", "The shop opened.", type="event", fields={"date": "2024-05-02"}, pinned=True)
        self._remember("lesson", "Retry with a pause.", type="lesson", title="Locks", fields={"category": "api"})
        self._remember("novel", "Ana lives on the moon.", world="novel", valid_until="label:the war")
        self._remember("old port", "The staging API listens on port 8080.")
        self._remember("port", "The staging API listens on port 9009.")
        self._remember("slip", "The office is closed on Mondays.")
        self._remember("double", "Postgres holds the queue of background jobs.")
        self._remember("lunch", "Lunch is at noon.")
        page = self._tool("ingest", title="Tariffs", text="Parcels cost four euros.", publisher="Post", at="2025")
        self.ids["page"] = page["source"]

    def _agent_tends(self):
        self._revise("port", "correct", text="The staging API listens on port 9090.")
        self._revise("old port", "end", ["port"])
        self._revise("slip", "retract")
        self._revise("queue", "merge", ["double"])
        self._revise("lunch", "archive")
        self.ids["proposal"] = self._revise("deploys", "correct", text="We deploy on Thursdays.")["proposal"]
        self.ids["rejected"] = self._revise("deploys", "retract")["proposal"]
        (finding, *_) = self._tool("reflect", checks=["unread_sources"])["findings"]
        self._tool("resolve", [{"id": finding["id"], "verdict": "done"}])
        self._tool("report_use", [self.ids["queue"]])

    def _agent_reads(self):
        self._tool("search", "where does Ana live?", limit=1, explain=True)
        for name in ("queue", "port", "Porto", "lesson", "page"):
            self._tool("fetch", self.ids[name])
        self._tool("brief")
        self._tool("brief", project="personal")
        for view in ("walk", "tree", "communities", "frame"):
            self._tool("explore", "Ana", view=view)
        self._tool("explore", "Ana", to="Porto")
        self._tool("timeline")
        self._tool("timeline", view="changes", limit=50)
        self._tool("status")

    def _owner_tends(self):
        self._command("review list")
        self._command("review diff", self.ids["proposal"])
        self._command("review reject", self.ids["rejected"], "--reason", "It still holds.")
        self._command("review approve", self.ids["Porto"])
        self._command("judges approve", "claude-code")
        self._command("judges list")
        self._command("erase", "--matching", SECRET_PLAN, "--yes")
        self._command("users add", "ana", "--space", "default", input=PASSPHRASE)
        self._command("users list")
        self.ids["token"] = self._command("tokens create", "laptop", "--user", "ana", "--device")["token"]
        self._command("tokens list")
        self._command("sql", "SELECT count(*) FROM changes")
        self._command("dream", "--dry-run")
        self._command("sync")
        self._command("backup", "backup.db")
        self._command("export", "export.jsonl")
        self._command("spaces list")
