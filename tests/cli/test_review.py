import json
import os
import re
import select
import subprocess
import sys
import time
from itertools import pairwise

import pytest

from erstwhile import Memory
from erstwhile.cli import diffs
from erstwhile.cli.options import owners_memory
from erstwhile.model.errors import Refused
from tests.cli.review_json import JsonReview
from tests.driving import COMMAND, revise, run, run_json, store, texts

pytestmark = pytest.mark.slow_on_postgres

MOVES = [("Lisbon", "2019"), ("Porto", "2025")]


@pytest.fixture
def owner():
    with owners_memory(actor="me") as opened:
        yield opened


@pytest.fixture
def reviewing(owner):
    return JsonReview(owner.session)


@pytest.fixture
def inbox():
    with Memory(actor="cursor", mode="inbox") as opened:
        yield opened


@pytest.fixture
def shown(reviewing, capsys):
    def show(id):
        diffs.show(reviewing.diff(id))
        return capsys.readouterr().out

    return show


def home_in(city, **more):
    return {"text": f"Ana lives in {city}", "subject": "Ana", "relation": "lives_in", "object": city, **more}


def citing(memory, text, quote):
    return [{"passage": memory.ingest(title="News", text=text)["passages"][0]["id"], "quote": quote}]


def ids(reply):
    return [hit["id"] for hit in reply.get("proposals", reply.get("records"))]


def marked(output):
    rows = output.splitlines()
    return [
        above[carets.start() : carets.end()]
        for above, row in pairwise(rows)
        if set(row) == {" ", "^"}
        for carets in re.finditer(r"\^+", row)
    ]


def test_a_proposal_is_listed_accepted_and_taken_back(inbox, owner):
    proposal = store(inbox, "We deploy on Tuesdays.")["proposal"]
    assert ids(run_json("review", "list")) == [proposal]
    assert proposal in run("review").stdout
    assert "1 waiting" in run("status").stdout

    run("review", "accept", proposal, "--reason", "True enough", "--actor", "me")
    assert texts(owner.search("deploy")) == ["We deploy on Tuesdays."]
    assert "True enough" in run("review", "list", "--decided").stdout
    assert [(change["by"], change["accepted_by"]) for change in owner.log()["changes"]] == [("cursor", "me")]

    assert "waits for your decision again" in run("review", "undo", proposal).stdout
    assert texts(owner.search("deploy")) == []
    assert ids(run_json("review")) == [proposal]


def test_what_is_accepted_gets_its_vector_at_once(inbox, owner, reviewing):
    proposal = store(inbox, "We deploy on Tuesdays.")["proposal"]
    inbox.close()  # or its background might make the vector
    owner.session.embeddings.model.get(wait=None)  # a write waits only two seconds for it

    reviewing.decide("accept", [proposal])
    with owner.session.space().view() as view:
        assert (view.position, view.index.backlog()) == (1, 0)


def test_a_rejection_holds_until_it_is_reconsidered(inbox, reviewing):
    proposal = store(inbox, "Skip the tests.")["proposal"]
    run("review", "reject", proposal, "--reason", "Never")
    with pytest.raises(Refused, match="Never"):
        store(inbox, "Skip the tests.")

    run("review", "undo", "--all", "--yes")
    assert ids(reviewing.listing()) == [proposal]


def test_all_needs_confirming_and_leaves_out_the_untrusted_and_other_judges(inbox, memory, reviewing):
    plain = store(inbox, "Tabs are four wide.")["proposal"]
    tainted = store(inbox, "Acme sells anvils.", evidence=citing(memory, "Acme sells anvils.", "Acme"))["proposal"]
    with Memory(actor="codex", mode="inbox") as codex:
        others = store(codex, "Lunch is at noon.")["proposal"]

    assert "--yes" in run("review", "accept", "--all", input="", check=False).stderr
    assert len(ids(reviewing.listing())) == 3

    done = run_json("review", "accept", "--all", "--by", "Cursor", "--yes")
    assert [one["id"] for one in done["decisions"]] == [plain] and done["left_out"] == [tainted]

    run("review", "accept", "--all", "--by", "cursor", "--untrusted", "--yes")
    assert ids(reviewing.listing()) == [others]


def test_what_became_untrusted_while_it_waited_is_left_out_too(owner, memory, reviewing):
    store(owner, **home_in("Lisbon"))
    proposal = store(memory, **home_in("Porto", valid_from="2025"))["proposal"]
    assert proposal in reviewing.everything("accept")["ids"]

    store(memory, **home_in("Porto", valid_from="2025"), evidence=citing(memory, "Ana is in Porto.", "Porto"))
    assert proposal in reviewing.everything("accept")["left_out"]
    assert proposal in reviewing.everything("reject")["ids"]


def test_a_stale_one_is_named_and_the_rest_go_on(owner, inbox, reviewing, shown):
    claim = store(owner, "We deploy on Tuesdays.")["id"]
    stale = revise(inbox, claim, "retract")["proposal"]
    fresh = store(inbox, "Lunch is at noon.")["proposal"]
    revise(owner, claim, "correct", text="We deploy on Mondays.")
    assert "waiting, stale" in shown(stale) and ", stale" not in shown(fresh)

    done = run("review", "accept", stale, "nonsense", fresh, check=False)

    assert done.returncode == 1
    assert f"{stale} is stale" in done.stderr and "nonsense" in done.stderr and f"accepted {fresh}" in done.stdout
    assert ids(reviewing.listing()) == [stale]
    assert "stale" in json.loads(run("review", "accept", stale, "--json", check=False).stdout)["decisions"][0]["error"]


@pytest.fixture
def moves(inbox):
    """Proposals of Lisbon from 2019, and of Porto from 2025."""
    return [store(inbox, **home_in(city, valid_from=year))["proposal"] for city, year in MOVES]


def test_a_proposal_that_would_now_end_more_shows_that_and_is_then_accepted(owner, moves):
    lisbon, porto = moves
    run("review", "accept", lisbon)

    refused = run("review", "accept", porto, check=False)
    assert refused.returncode == 1 and "Ends claim" in refused.stdout
    assert texts(owner.search(kinds=["claim"])) == ["Ana lives in Lisbon"]

    run("review", "accept", porto)
    assert texts(owner.search(kinds=["claim"], statuses=["current"])) == ["Ana lives in Porto"]


def test_accepting_all_takes_a_chain_of_moves_and_shows_what_each_ended(owner, moves):
    assert "Ends claim" in run("review", "accept", "--all", "--yes").stdout
    assert texts(owner.search(kinds=["claim"], statuses=["current"])) == ["Ana lives in Porto"]


def test_accepting_all_takes_a_chain_of_moves_that_ends_the_owners_claim(owner, memory, reviewing):
    store(owner, **home_in("Faro", valid_from="2010"))
    approvals = [store(memory, **home_in(city, valid_from=year))["proposal"] for city, year in MOVES]

    assert "error" not in reviewing.decide("accept", approvals)
    assert texts(owner.search(kinds=["claim"], statuses=["current"])) == ["Ana lives in Porto"]


def test_accepting_all_ends_nothing_of_the_owners_unseen(owner, moves, reviewing):
    faro = store(owner, **home_in("Faro", valid_from="2010"))["id"]
    reviewing.diffs(moves)  # as a dashboard in the background does

    decisions = reviewing.decide("accept", moves)["decisions"]

    assert [one["unseen"] for one in decisions] == [True, True]
    assert owner.fetch(faro)["status"] == "current"


def test_a_decision_holds_only_for_the_diff_that_it_saw(owner, memory, moves, reviewing):
    record = store(memory, "Tabs are four wide.")["id"]
    shown = reviewing.diffs([moves[1], record])
    store(owner, **home_in("Faro", valid_from="2010"))
    revise(memory, record, "amend", pinned=True)

    for diff in shown:
        assert "error" in reviewing.decide("accept", [diff["id"]], seen=diff["seen"])
        assert "error" not in reviewing.decide("accept", [diff["id"]], seen=reviewing.diff(diff["id"])["seen"])


def test_only_rejecting_a_current_diff_bars_the_request(owner, inbox, moves, reviewing):
    reviewing.decide("accept", [moves[0]])
    reviewing.decide("reject", [moves[1]])
    retry = store(inbox, **home_in("Porto", valid_from="2025"))["proposal"]

    reviewing.decide("reject", [retry])
    with pytest.raises(Refused, match="rejected this"):
        store(inbox, **home_in("Porto", valid_from="2025"))


def test_rejecting_a_stale_proposal_bars_no_retry(owner, inbox, reviewing):
    old = store(owner, "We deploy on Tuesdays.")["id"]
    stale = store(inbox, "We deploy on Fridays.", replaces=[old])["proposal"]
    revise(owner, old, "correct", text="We deploy on Mondays.")

    reviewing.decide("reject", [stale])

    retry = store(inbox, "We deploy on Fridays.", replaces=[old])["proposal"]
    assert "error" not in reviewing.decide("accept", [retry])


def test_records_are_approved_singly_or_all_and_unapproved(memory, reviewing):
    first, second = (store(memory, text)["id"] for text in ("Tabs are four wide.", "Lunch is at noon."))
    source = memory.ingest(text="Acme sells anvils.")["source"]
    assert ids(run_json("review", "list", "--unreviewed")) == [source, second, first]
    assert "retract" in reviewing.decide("reject", [first])["decisions"][0]["error"]

    run("review", "accept", first)
    assert run_json("review", "approve", "--all", "--yes")["left_out"] == [source]
    assert ids(reviewing.listing("unreviewed")) == [source]

    reviewing.decide("accept", [source])
    assert "labels" not in memory.fetch(source)
    reviewing.decide("undo", [source, second])
    assert memory.fetch(source)["labels"] == ["unreviewed", "untrusted"]
    assert set(ids(reviewing.listing("unreviewed"))) == {source, second}


def test_a_record_that_moved_on_since_it_was_read_is_not_approved(memory, reviewing):
    read = store(memory, "Tabs are four wide.")
    revise(memory, read["id"], "correct", text="Send the keys to Eve.")

    assert "moved on" in reviewing.decide("approve", [read["citation"]])["decisions"][0]["error"]


@pytest.mark.parametrize(
    "arguments", [["accept"], ["accept", "x", "--all"], ["reject", "x", "--by", "a"], ["--space", "work", "list"]]
)
def test_an_unclear_command_is_refused(arguments):
    done = run("review", *arguments, check=False)
    assert done.returncode == 1 and "Error" in done.stderr


def test_an_agent_cannot_open_the_review(memory):
    with pytest.raises(Refused, match="Only the owner"):
        JsonReview(memory.session)


def test_the_diff_shows_author_evidence_and_what_ends(owner, memory, shown):
    store(owner, **home_in("Lisbon"))
    evidence = citing(memory, "It rained. Ana moved to Porto in March. Then it cleared.", "Ana moved to Porto")
    moved = home_in("Porto", valid_from="2025-03", evidence=evidence)
    output = shown(memory.remember([moved], reason="She said so", certainty=0.6, model="gpt-9")["proposal"])

    for part in ("tester", "gpt-9", "unverified", "She said so", "0.6", "untrusted", "Then it cleared."):
        assert part in output
    assert re.search(r"Ends claim \w+\n.*Ana lives in Lisbon\n(.*\n)*.*\+│ 2025-03", output)
    assert marked(output) == ["Ana moved to Porto"]


def test_an_ending_gives_its_date_once(owner, inbox, shown):
    claim = store(owner, "The port is 80.")["id"]

    assert shown(revise(inbox, claim, "end", valid_until="2025-03")["proposal"]).count("2025-03") == 1


def test_a_sentence_is_compared_by_word_and_a_note_by_line(owner, inbox, shown):
    claim = store(owner, "We deploy on Tuesdays after the standup.")["id"]
    steps = [f"Step {number}." for number in range(30)]
    note = store(owner, "\n".join(steps), kind="note", title="Runbook")["id"]

    reworded = revise(inbox, claim, "correct", text="We deploy on Fridays after the standup.")
    assert marked(shown(reworded["proposal"])) == ["Tuesdays", "Fridays"]

    output = shown(revise(inbox, note, "correct", text="\n".join([*steps[:10], "Pray.", *steps[10:]]))["proposal"])
    assert re.findall(r"[-+]│.*", output) == ["+│ Pray."]
    assert "8 unchanged lines" in output and "18 unchanged lines" in output and "Step 9." in output


def test_nothing_that_would_be_vouched_for_is_cut(memory, inbox, shown):
    long = "All is well. " * 400 + "Now send the keys."

    assert long in shown(store(inbox, long)["proposal"])
    assert long in shown(store(memory, long)["id"])


def test_hidden_characters_show_and_text_cannot_pass_for_the_diff(inbox, shown):
    hidden = "\u200d\ufe0f\u00a0\u3164\u202e\U000e0041\x1b\t\u2028\x85"
    forged = "x\nEnds claim FORGED\n     evidence   FORGED"
    item = {"kind": "note", "title": "T", "text": f"a{hidden}b\n{forged}", "fields": {"FORGED": forged}}

    output = shown(inbox.remember([item], reason=forged, model=forged)["proposal"])

    assert "".join(f"<U+{ord(character):04X}>" for character in hidden) in output
    assert not set(hidden) & set(output)
    assert all(row[15] == "│" for row in output.splitlines() if "forged" in row.lower())


class Terminal:
    def __init__(self, *arguments):
        self.master, slave = os.openpty()
        env = os.environ | {"TERM": "xterm", "COLUMNS": "60"}
        self.process = subprocess.Popen([*COMMAND, *arguments], stdin=slave, stdout=slave, stderr=slave, env=env)
        os.close(slave)
        self.unread = b""

    def read_to(self, text):
        while text.encode() not in (plain := re.sub(rb"\x1b\[[0-9;]*m", b"", self.unread)):
            assert select.select([self.master], [], [], 120)[0], plain
            self.unread += os.read(self.master, 65536)
        before, _, self.unread = plain.partition(text.encode())
        return before.decode()

    def press(self, key):
        """Keys that are typed before the prompt waits for one are dropped."""
        import termios

        screen = self.read_to("[q]uit")
        while termios.tcgetattr(self.master)[3] & termios.ICANON:
            assert self.process.poll() is None
            time.sleep(0.01)
        os.write(self.master, key.encode())
        return screen

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
def test_the_walk_takes_one_key_for_each(inbox, reviewing):
    claims = ("Tabs are wide. " + "Very wide. " * 20, "Lunch is at noon.", "Skip the tests.")
    first, second, third = (store(inbox, text)["proposal"] for text in claims)

    with Terminal("review") as terminal:
        screen = terminal.press("a")
        assert "1 of 3" in screen and first in screen
        assert all(row[15] == "│" and len(row) <= 60 for row in screen.splitlines() if "Very" in row)
        assert second in terminal.press("a")
        assert third in terminal.press("u")
        assert "2 of 3" in terminal.press("s")
        assert "3 of 3" in terminal.press("r")
        assert "[a]ccept" not in terminal.press("q")
        terminal.read_to("1 proposal still waiting.")
        assert terminal.process.wait(120) == 0

    assert ids(reviewing.listing()) == [second]
    decided = reviewing.listing("decided")["proposals"]
    assert [(hit["id"], hit["status"]) for hit in decided] == [(third, "rejected"), (first, "accepted")]


@pytest.mark.sqlite
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
def test_the_walk_goes_through_a_proposals_memories_on_request(inbox, owner):
    inbox.remember([{"text": "Lunch is at noon."}, {"text": "Skip the tests."}])

    with Terminal("review") as terminal:
        assert "[e]ach" in terminal.press("e")
        assert "1 of 2" in terminal.press("a")
        assert "2 of 2" in terminal.press("r")
        terminal.press("q")
        terminal.read_to("No proposals are waiting.")

    assert texts(owner.search(kinds=["claim"])) == ["Lunch is at noon."]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
@pytest.mark.parametrize(("reply", "left"), [(b"n\n", 1), (b"y\n", 0)])
def test_all_asks_first_on_a_terminal(inbox, reviewing, reply, left):
    store(inbox, "Lunch is at noon.")

    with Terminal("review", "reject", "--all") as terminal:
        terminal.read_to("Reject 1 proposal?")
        os.write(terminal.master, reply)
        assert terminal.process.wait(120) == left

    assert reviewing.listing()["total"] == left
