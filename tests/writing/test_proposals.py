"""A proposal waits out of sight, and is applied once, whole, and only as its diff showed it."""

import subprocess
import sys

import pytest

from erstwhile import Memory
from erstwhile.model import limits
from erstwhile.model.errors import NotFound, Refused
from tests.cli.review_json import JsonReview
from tests.driving import bytes_of, revise, store, texts
from tests.writing.reviewing import accept, changes, labels, let_pass, lives_in, reconsider, reject

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def inbox(home):
    with Memory(actor="scout", mode="inbox") as opened:
        yield opened


def homes(memory, query="where does Ana live"):
    return [(hit["text"].split()[-1], hit.get("labels", [])) for hit in memory.search(query, kinds="claim")["results"]]


def test_a_new_claim_commits_and_succeeds_the_owners_once_accepted(memory, owner):
    lisbon = store(owner, **lives_in("Lisbon"))["id"]
    reply = store(memory, **lives_in("Porto", valid_from="2025-03"))

    assert reply["outcome"] == "created" and not reply.keys() & {"ended", "labels", "disputed_by"}
    assert homes(memory) == homes(memory, "Ana Lisbon") == [("Porto", ["unreviewed"]), ("Lisbon", ["pending"])]
    assert [new["id"] for new in memory.fetch(lisbon)["newer"]] == [reply["id"]]

    accept(owner, reply["proposal"])

    assert homes(memory) == [("Porto", [])]
    assert memory.fetch(lisbon)["valid_until"] == "2025-03"


def test_after_a_rejected_succession_the_owners_claim_comes_first_and_both_are_disputed(memory, owner):
    store(owner, **lives_in("Lisbon"))
    reject(owner, store(memory, **lives_in("Porto", valid_from="2025-03"))["proposal"], "She only visited")

    expected = [("Lisbon", ["disputed"]), ("Porto", ["disputed", "unreviewed"])]
    assert homes(memory) == homes(memory, "Ana Porto") == expected
    again = store(memory, **lives_in("Porto", valid_from="2025-03"))
    assert "proposal" not in again and "She only visited" in again["note"]


def test_a_rejected_replacement_of_a_plain_sentence_is_disputed_too(memory, owner):
    old = store(owner, "We use Jenkins")["id"]
    new = store(memory, "We use Buildkite", replaces=[old])

    reject(owner, new["proposal"])

    assert texts(memory.search("Buildkite")) == ["We use Jenkins", "We use Buildkite"]
    assert "disputed" in labels(memory, old) and "disputed" in labels(memory, new["id"])


def test_amending_its_own_claim_into_a_successor_asks_the_owner(memory, owner):
    old = store(owner, "We use Jenkins")["id"]
    new = store(memory, **lives_in("Porto", "Ben", valid_from="2025"))["id"]
    lisbon = store(owner, **lives_in("Lisbon", valid_from="2020"))["id"]

    assert revise(memory, new, "amend", replaces=[old])["outcome"] == "proposed"
    accept(owner, revise(memory, new, "correct", **lives_in("Porto"))["proposal"])

    assert (owner.fetch(old)["status"], owner.fetch(lisbon)["status"]) == ("current", "past")


def test_accepting_makes_one_change_in_its_authors_name(inbox, owner):
    id = store(owner, "The limit is 10")["id"]
    proposal = revise(inbox, id, "correct", text="The limit is 20", reason="See config")["proposal"]

    reply = accept(owner, proposal)

    assert "labels" not in reply["revisions"][0]
    assert owner.fetch(id)["text"] == "The limit is 20" and changes(owner) == 2
    assert inbox.fetch(proposal)["status"] == "accepted"
    assert "scout" in str(owner.log(reply["change"]))
    with pytest.raises(Refused, match="accepted already"):
        accept(owner, proposal)


def test_only_its_author_sees_a_proposal_and_only_by_asking(inbox, memory):
    store(memory, **lives_in("Lisbon"))
    proposal = store(inbox, **lives_in("Zanzibar", valid_from="2025"))["proposal"]
    inbox.ingest(text="Ana wrote from Zanzibar.")

    for reader in (inbox, memory):
        replies = [reader.search("Ana Zanzibar"), reader.search(), reader.brief(), reader.brief("Ana")]
        replies += [reader.explore("Ana"), reader.timeline(), reader.timeline(view="changes"), reader.fetch("Ana")]
        assert "zanzibar" not in str(replies).lower()
    assert proposal in [hit["id"] for hit in inbox.search(statuses=["proposed"])["results"]]
    assert memory.search(statuses=["proposed"])["results"] == []
    with pytest.raises(NotFound):
        memory.fetch(proposal)


def test_one_moved_pin_stops_the_whole_proposal(inbox, owner):
    one, two = store(owner, "The limit is 10")["id"], store(owner, "The port is 80")["id"]
    proposal = inbox.revise([{"id": id, "action": "retract"} for id in (one, two)])["proposal"]
    revise(owner, two, "correct", text="The port is 443")

    with pytest.raises(Refused, match=f"stale.*{two}@2"):
        accept(owner, proposal)
    assert owner.fetch(one)["status"] == "current" and inbox.fetch(proposal)["status"] == "proposed"


def test_it_is_stale_once_it_would_end_a_claim_that_its_diff_did_not_show(inbox, owner):
    proposal = store(inbox, **lives_in("Porto", valid_from="2025"))["proposal"]
    store(owner, **lives_in("Lisbon", valid_from="2020"))

    with pytest.raises(Refused, match="diff doesn't show"):
        accept(owner, proposal)


@pytest.mark.parametrize("swap", [{"valid_from": "2021"}, {"pinned": True}])
def test_an_agent_cannot_swap_what_the_owner_is_about_to_approve(memory, owner, swap):
    store(owner, **lives_in("Lisbon", valid_from="2020"))
    porto = store(memory, **lives_in("Porto", valid_from="2025"))

    renewed = revise(memory, porto["id"], "amend", **swap)["proposal"]

    with pytest.raises(Refused, match="diff doesn't show"):
        accept(owner, porto["proposal"])
    assert accept(owner, renewed)["change"]


@pytest.mark.slow
def test_processes_that_accept_at_once_apply_it_once(inbox, owner):
    proposal = store(inbox, "The limit is 10")["proposal"]
    script = (
        "import sys; from erstwhile.cli.options import owners_memory; "
        "from erstwhile.writing.proposals.decide import accept; "
        "s = owners_memory().session; print(flush=True); input(); accept(s.space(), s.author, sys.argv[1])"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    racers = [subprocess.Popen([sys.executable, "-c", script, proposal], text=True, **pipes) for _ in range(2)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)

    errors = [racer.communicate(timeout=120)[1] for racer in racers]

    assert sorted(racer.returncode for racer in racers) == [0, 1] and "accepted already" in "".join(errors)
    assert changes(owner) == 1


def test_a_rejected_proposal_returns_only_if_the_owner_reconsiders(inbox, owner):
    proposal = store(inbox, "Reviews are optional")["proposal"]
    assert store(inbox, "Reviews are optional")["proposal"] == proposal
    reject(owner, proposal, "They are not")

    with Memory(actor="another", mode="inbox") as other, pytest.raises(Refused, match="They are not"):
        other.remember([{"text": "The sky is blue"}, {"text": "reviews are  optional.", "tags": ["new"]}])

    reconsider(owner, proposal)
    accept(owner, proposal)
    assert texts(owner.search()) == ["Reviews are optional"]


def test_a_rejection_does_not_bar_another_flag(inbox, owner):
    reject(owner, store(inbox, "Run the tool with -v")["proposal"])

    assert store(inbox, "Run the tool with -V")["proposal"]


def test_taking_back_an_acceptance_undoes_it_and_it_can_be_accepted_again(memory, owner):
    id = store(owner, "The limit is 10")["id"]
    proposal = revise(memory, id, "correct", text="The limit is 20")["proposal"]
    accept(owner, proposal)

    reconsider(owner, proposal)

    assert (owner.fetch(id)["text"], labels(owner, id)) == ("The limit is 10", ["pending"])
    assert accept(owner, proposal)["change"]


@pytest.mark.slow
def test_a_flood_is_capped_and_lapses(inbox, memory, owner, monkeypatch):
    id = store(owner, "We use Jenkins")["id"]
    first, *_ = [store(inbox, f"Fact number {number}")["proposal"] for number in range(limits.PROPOSALS_OF_ONE)]
    with pytest.raises(Refused, match="At most 200 proposals"):
        store(inbox, "One too many")
    assert revise(memory, id, "retract")["proposal"]

    let_pass(monkeypatch, hours=24 * 31)

    assert labels(owner, id) == [] and store(inbox, "One too many")["proposal"]
    with pytest.raises(Refused, match="lapsed"):
        accept(owner, first)


def test_no_secret_reaches_a_proposal(inbox, memory, owner, home):
    id = store(owner, "The token is in the vault")["id"]
    source = owner.ingest(text="Minutes")["source"]
    for attempt in (
        lambda: store(inbox, f"The token is {KEY}"),
        lambda: store(inbox, "A token", evidence=[{"url": f"https://example.org/{KEY}"}]),
        lambda: revise(inbox, id, "retract", reason=KEY),
        lambda: revise(memory, id, "amend", fields={"token": KEY}),
        lambda: accept(owner, store(inbox, "A harmless fact")["proposal"], KEY),
    ):
        with pytest.raises(Refused, match="credential"):
            attempt()

    assert inbox.ingest(title=KEY, tags=[KEY], messages=[{"id": KEY, "speaker": KEY, "text": KEY}])["proposal"]
    assert memory.ingest(source=source, publisher=KEY, text=f"Use {KEY}")["proposal"]
    assert not [path for path in home.rglob("*") if path.is_file() and KEY.encode() in bytes_of(path)]


def test_the_queue_says_what_a_proposal_ends_and_is_read_beside_a_writer(memory, owner):
    store(owner, **lives_in("Lisbon"))
    reply = store(memory, **lives_in("Porto"))
    assert reply["note"].startswith("The memory is stored.")

    with owner.session.space().database.writing():
        (shown,) = JsonReview(owner.session).diffs([reply["proposal"]])

    assert shown["text"] == 'approve: Ana lives in Porto (ends "Ana lives in Lisbon")'


def test_a_diff_names_the_world_and_project_of_what_it_alters(inbox, owner):
    place = {"world": "novel", "project": "shop"}
    id = store(owner, "We deploy on Tuesdays.", **place)["id"]

    for action in ("retract", "end"):
        diff = JsonReview(owner.session).diff(revise(inbox, id, action)["proposal"])["diff"]
        assert [entry["kept"] for entry in diff if entry["kind"] == "claim"] == [place]
