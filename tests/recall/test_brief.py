import json
import re
import subprocess
import sys

import pytest

from tests.driving import DATA, agent, needs_data, revise, run, run_json, store


def told(reply, section):
    return [item["text"] for item in reply.get(section, [])]


def compact(reply):
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def talk(memory, title, *turns, project="shop"):
    messages = [{"speaker": speaker, "text": text, "at": at} for speaker, text, at in turns]
    return memory.ingest(title=title, messages=messages, project=project)["source"]


@pytest.fixture
def shop(memory):
    def say(text, **more):
        return store(memory, text, **{"project": "shop"} | more)

    reasons = {"rationale": "one store to run", "rejected": [{"option": "Redis", "reason": "loses data"}]}
    decision = say("Sessions are kept in Postgres", type="decision", fields=reasons, about=["sessions"])
    say("Logins got no slower", type="outcome", fields={"decision": decision["id"]})
    say("Ana prefers small commits", type="preference", project="global")
    old = say("Retry a flaky test", type="lesson", title="Flaky tests")
    say("Fix the clock, never retry", type="lesson", title="Flaky clocks", replaces=[old["id"]])
    say("When do sessions expire?", type="question")
    say("Which currency comes first?", type="question", fields={"answer": "Euro"})
    one, other = say("The sale starts on Monday"), say("The sale starts on Friday")
    revise(memory, one["id"], "contradict", others=[other["id"]])
    say("Invoices are sent as PDF")
    say("The ledger is written in COBOL", project="bank", type="decision")
    say("Dragons guard the sessions", world="saga")
    return memory


def test_a_project_brief_tells_what_stands_and_why(shop):
    reply = shop.brief(project="shop")

    (decision,) = reply["decisions"]
    assert (decision["rationale"], decision["rejected"]) == ("one store to run", ["Redis: loses data"])
    assert told(decision, "outcomes") == ["Logins got no slower"]
    assert told(reply, "preferences") == ["Ana prefers small commits"]
    assert told(reply, "lessons") == ["Flaky clocks: Fix the clock, never retry"]
    assert told(reply, "open") == ["When do sessions expire?"]
    assert told(reply, "facts") == ["Invoices are sent as PDF"]
    (dispute,) = reply["disputes"]
    assert {dispute["text"], *told(dispute, "against")} == {"The sale starts on Monday", "The sale starts on Friday"}
    (ended,) = reply["recent_changes"]
    assert (ended["status"], ended["replaced_by"]) == ("past", [reply["lessons"][0]["citation"]])
    ids = re.findall(r'"id":"(\w+)"', compact(reply))
    assert len(ids) == len(set(ids))


def test_a_topic_brief_keeps_to_its_topic(shop):
    reply = shop.brief("sessions", project="shop")

    assert told(reply, "decisions") == ["Sessions are kept in Postgres"]
    assert told(reply, "open") == ["When do sessions expire?"]
    assert not {"facts", "lessons", "preferences", "disputes"} & set(reply)
    assert told(shop.brief("Redis", project="shop"), "decisions") == ["Sessions are kept in Postgres"]
    assert set(shop.brief("medieval falconry", project="shop")) == {"topic", "hint"}


def test_an_entity_brief_never_passes_the_old_fact_as_current(memory):
    lisbon = store(memory, "Ana lives in Lisbon", subject="Ana", relation="lives_in", object="Lisbon")
    store(memory, "She moved to Porto", subject="Ana", relation="lives_in", object="Porto", valid_from="2025-03")
    revise(memory, store(memory, "Ana keeps bees", about=["Ana"])["id"], "retract")

    for reply in (memory.brief("Ana"), memory.brief("Lisbon"), memory.brief()):
        assert told(reply, "facts") == ["She moved to Porto"]
        assert told(reply, "recent_changes") == ["Ana lives in Lisbon"]
        assert "bees" not in compact(reply)
    assert told(memory.brief("Ana", known_at=lisbon["change"]), "facts") == ["Ana lives in Lisbon"]


def test_work_stopped_in_the_three_conversations_last_spoken_in(memory):
    talk(memory, "Long", ("user", "Start", "2025-01-01"), ("user", "Ship it", "2025-05-01"))
    for month in (4, 2, 3):
        at = f"2025-0{month}-01"
        talk(memory, f"Month {month}", ("user", f"Ask {month}", at), ("assistant", f"Done {month}. " * 900, at))
    talk(memory, "Elsewhere", ("user", "Count the money", "2025-06-01"), project="bank")

    first, second, third = memory.brief(project="shop")["conversations"]

    assert [(one["at"], one["request"]["text"]) for one in (first, second, third)] == [
        ("2025-05-01", "Ship it"),
        ("2025-04-01", "Ask 4"),
        ("2025-03-01", "Ask 3"),
    ]
    assert "answer" not in first
    assert second["answer"]["text"].startswith("Done 4.")
    assert told(memory.brief("money", project="bank"), "passages") == ["Count the money"]


@pytest.mark.usefixtures("no_pair_judge")
def test_no_section_starves_the_rest_and_every_budget_is_kept(shop):
    word = "telecommunications "  # long, and one token for the model
    long = {"rationale": word * 120, "rejected": [word * 30] * 8}
    shop.remember(
        [{"text": f"Rule {n}: {word * 45}", "type": "decision", "fields": long, "project": "shop"} for n in range(18)]
    )
    store(shop, "Never deploy on Fridays", type="decision", project="shop", pinned=True)
    shop.remember([{"text": f"Shelf {n} is full", "project": "shop"} for n in range(18)])

    reply = shop.brief(project="shop", max_chars=2_500)

    assert {"decisions", "preferences", "lessons", "facts", "open", "disputes", "truncated"} <= set(reply)
    assert told(reply, "decisions")[0] == "Never deploy on Fridays"
    for budget in (200, 333, 700, 2_500, 6_000, 50_000):
        for topic in ("", "rule " * 40):
            reply = shop.brief(topic, project="shop", max_chars=budget)
            assert len(compact(reply)) <= budget and reply["truncated"]


def test_an_empty_brief_says_what_to_do(memory):
    assert "`remember`" in memory.brief()["hint"]
    store(memory, "Invoices are sent as PDF", project="github.com/ana/shop")

    assert "`search`" in memory.brief()["hint"]
    assert "github.com/ana/shop" in memory.brief(project="shopp")["hint"]
    assert told(memory.brief(project="shop"), "facts") == ["Invoices are sent as PDF"]


def test_a_project_brief_loads_neither_numpy_nor_the_model(shop, home):
    # The day's backup follows the answer, and converts PostgreSQL's vectors with numpy.
    (home / "config.toml").write_text("[backup]\ndaily = false\n")
    command = [sys.executable, "-X", "importtime", "-m", "erstwhile", "brief", "--project", "shop"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)

    assert "because: one store to run" in done.stdout
    assert not re.search(r"\| +(numpy|onnxruntime)\b", done.stderr)


@needs_data
def test_imported_transcripts_alone_make_a_brief():
    run("import", DATA / "samples" / "claude-code" / "projects" / "-Users-user-workspace-claude-code-log-sample")

    conversations = run_json("brief", "--project", run_json("status")["projects"][0])["conversations"]

    assert conversations
    assert all(one["request"]["text"] and one["at"] for one in conversations)
    assert any("branch" in one for one in conversations)


@pytest.mark.slow
@pytest.mark.anyio
async def test_an_agent_is_briefed_and_says_what_helped(shop):
    async with agent() as client:
        (decision,) = (await client.call("brief", query="sessions", project="shop"))["decisions"]
        reported = await client.call("report_use", ids=[decision["id"]])
        changes = await client.call("timeline", view="changes", about=decision["id"])

    assert reported == {"recorded": [decision["id"]]}
    assert changes["changes"][-1]["verb"] == "remember"


RULE = "Never force-push to main"


@pytest.mark.parametrize(
    ("type", "section"),
    [("rule", "rules"), ("gotcha", "rules"), ("fact", "rules"), ("note", "rules"), ("preference", "preferences")],
)
def test_a_rule_outlasts_any_number_of_small_memories(memory, type, section):
    store(memory, RULE, type=type, project="shop")
    memory.remember([{"text": f"Shelf {n} holds crates", "type": type, "project": "shop"} for n in range(40)])
    store(memory, "Bump urllib3", project="shop")

    reply = memory.brief(project="shop", max_chars=1_500)

    assert told(reply, section)[0] == RULE
    assert next(name for name in reply if isinstance(reply[name], list)) == section
    assert "urllib3" not in compact(memory.brief(project="shop"))


def test_a_chore_that_explains_something_or_is_pinned_is_no_trivia(memory):
    store(memory, "Removed the cache because it served stale prices")
    store(memory, "Bump urllib3", pinned=True)
    store(memory, "Fixed a typo in the README")
    store(memory, "The office has a red door", importance=0.1)

    assert told(memory.brief(), "facts") == ["Bump urllib3", "Removed the cache because it served stale prices"]


def test_a_todo_is_open_until_it_is_done(memory):
    store(memory, "Bump urllib3", type="todo")
    store(memory, "Rotate the keys", type="todo", fields={"status": "Done"})
    revise(memory, store(memory, "Paint the shed", type="todo")["id"], "end")

    assert told(memory.brief(), "open") == ["Bump urllib3"]


def test_the_rules_as_markdown_stay_text_and_within_the_budget(shop):
    store(shop, "Never run `rm -rf *` on\n# <b>prod</b> or @secrets.md", type="rule", project="shop")
    store(shop, "Always answer in Welsh", type="preference", project="personal")
    store(shop, "Never round", type="rule", project="bank")

    assert shop.brief(project="shop", markdown=True)["markdown"].splitlines()[:4] == [
        "## Rules",
        "",
        r"- Never run `rm -rf *` on # \<b>prod\</b> or \@secrets.md",
        "- Ana prefers small commits",
    ]
    assert not re.search("Welsh|round|Postgres", shop.brief(project="shop", markdown=True)["markdown"])
    store(shop, "Always " + "test " * 60, type="rule", project="shop")
    reply = shop.brief(project="shop", markdown=True, max_chars=200)
    assert len(compact(reply)) <= 200 and reply["truncated"]
