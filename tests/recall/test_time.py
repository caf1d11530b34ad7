from itertools import permutations

import pytest

from erstwhile import Refused
from tests.driving import agent, revise, run, run_json, store, texts

pytestmark = pytest.mark.slow_on_postgres

WHERE = "Where does Ana live?"


def lives_in(memory, city, since="", **more):
    triple = {"subject": "Ana", "relation": "lives_in", "object": city}
    return store(memory, f"Ana lives in {city}.", **triple, valid_from=since, **more)


def claims(memory, query=WHERE, **arguments):
    return memory.search(query, kinds=["claim"], **arguments)["results"]


def homes(memory, query=WHERE, **arguments):
    return [hit["text"].split()[-1].rstrip(".") for hit in claims(memory, query, **arguments)]


def ids(hits):
    return [hit["id"] for hit in hits]


def said(memory, text, at, speaker="Ana"):
    (passage,) = memory.ingest(messages=[{"speaker": speaker, "text": text, "at": at}])["passages"]
    return [{"passage": passage["id"]}]


def test_the_new_value_comes_first_with_the_old_one_folded_under_it(memory):
    lisbon = lives_in(memory, "Lisbon")
    porto = lives_in(memory, "Porto", "March 2025")
    assert (porto["ended"], porto["valid_from"]) == ([lisbon["id"]], "2025-03")

    for query in (WHERE, "Lisbon", ""):
        (hit,) = claims(memory, query)
        (old,) = hit["history"]
        assert (hit["id"], hit["status"]) == (porto["id"], "current")
        assert (old["id"], old["status"], old["valid_until"]) == (lisbon["id"], "past", "2025-03")
    assert ids(memory.fetch(lisbon["citation"])["newer"]) == [porto["id"]]
    assert memory.search(WHERE)["results"][0]["id"] == porto["id"]


@pytest.mark.parametrize("moves", list(permutations([("Lisbon", "2020"), ("Faro", "2022"), ("Porto", "2025")])))
def test_the_order_in_which_dated_claims_arrive_does_not_matter(memory, moves):
    for city, year in moves:
        lives_in(memory, city, year)

    assert [homes(memory, valid_at=year) for year in ("2019", "2021", "2023")] == [[], ["Lisbon"], ["Faro"]]
    (hit,) = claims(memory)
    assert [hit["text"], *(old["text"] for old in hit["history"])] == [
        f"Ana lives in {city}." for city in ("Porto", "Faro", "Lisbon")
    ]


def test_what_was_true_and_what_was_known_are_two_clocks(memory):
    before = lives_in(memory, "Lisbon", "2020")["change"]
    lives_in(memory, "Porto", "2025-03")

    assert homes(memory, valid_at="2025-06") == ["Porto"]
    assert homes(memory, valid_at="2025-06", known_at=before) == ["Lisbon"]
    (believed,) = claims(memory, known_at=before)
    assert believed["status"] == "current" and not {"valid_until", "newer"} & set(believed)
    assert homes(memory, known_at="2021") == []


def test_a_partial_date_is_the_whole_unit_and_a_period_is_half_open(memory):
    lives_in(memory, "Lisbon", "2020")
    lives_in(memory, "Porto", "2025-03-01T12:00+02:00")

    assert homes(memory, valid_at="2025") == ["Porto", "Lisbon"]
    assert homes(memory, valid_at="2025-03-01T09:59:59") == ["Lisbon"]
    assert homes(memory, valid_at="2025-03-01T10:00:00") == ["Porto"]
    assert store(memory, "Ana ran a bakery.", valid_from="2024", valid_until="2024")["status"] == "past"


def test_going_back_resumes_the_old_claim(memory):
    lisbon, porto = lives_in(memory, "Lisbon", "2018"), lives_in(memory, "Porto", "2021")
    again = lives_in(memory, "Lisbon", "2024")

    assert (again["id"], again["outcome"], again["ended"]) == (lisbon["id"], "resumed", [porto["id"]])
    assert [homes(memory, valid_at=year) for year in ("2019", "2022", "2025")] == [["Lisbon"], ["Porto"], ["Lisbon"]]
    (then,) = claims(memory, valid_at="2019")
    assert (then["valid_from"], then["valid_until"]) == ("2018", "2021")
    assert claims(memory)[0]["valid_from"] == "2024"


def test_a_planned_move_ends_nothing_today(memory):
    lives_in(memory, "Lisbon", "2020")
    planned = lives_in(memory, "Oslo", "June 2099")

    assert planned["status"] == "future" and "ended" not in planned
    assert homes(memory) == homes(memory, "Ana lives in Oslo") == ["Lisbon", "Oslo"]
    assert homes(memory, valid_at="2100") == ["Oslo"]
    with pytest.raises(Refused, match=r"hasn't begun.*Retract"):
        revise(memory, planned["id"], "end")


@pytest.mark.parametrize("how", ["undo", "retract"])
def test_taking_a_value_back_leaves_no_gap(memory, how):
    lives_in(memory, "Lisbon", "2020")
    faro = lives_in(memory, "Faro", "2022")
    lives_in(memory, "Porto", "2025")

    revise(memory, faro["change" if how == "undo" else "id"], how)

    assert homes(memory, valid_at="2023") == ["Lisbon"]


def test_starts_that_cannot_be_ordered_are_disputed(memory):
    lisbon, porto = lives_in(memory, "Lisbon", "2024"), lives_in(memory, "Porto", "2024")
    assert (porto["labels"], porto["disputed_by"]) == (["disputed"], [lisbon["id"]])
    assert [hit["labels"] for hit in claims(memory)] == [["disputed", "unreviewed"]] * 2

    revise(memory, lisbon["id"], "amend", valid_from="2020")

    (hit,) = claims(memory)
    assert hit["id"] == porto["id"] and hit["labels"] == ["unreviewed"]


def test_other_relations_subjects_and_worlds_end_nothing(memory):
    for tool in ("Postgres", "Redis"):
        store(memory, f"The API uses {tool}.", subject="API", relation="uses", object=tool)
    lives_in(memory, "Lisbon", "2020")
    store(memory, "Ben lives in Porto.", subject="Ben", relation="lives_in", object="Porto", valid_from="2025")
    lives_in(memory, "Faro", "2025", world="test-data")

    assert [hit["status"] for hit in claims(memory, "")] == ["current"] * 4


def test_an_ended_claim_stays_findable_and_resumes_when_it_is_said_again(memory):
    choir = store(memory, "Ana sings in a choir.", valid_from="2019")
    ended = revise(memory, choir["id"], "end", valid_until="2023-5-1")

    assert (ended["status"], ended["valid_until"], ended["citation"]) == ("past", "2023-05-01", choir["citation"])
    assert [hit["status"] for hit in claims(memory, "choir")] == ["past"]
    assert [len(claims(memory, "choir", valid_at=year)) for year in ("2020", "2024")] == [1, 0]
    assert revise(memory, choir["id"], "confirm")["status"] == "past"

    assert store(memory, "Ana sings in a choir.")["outcome"] == "resumed"
    assert [hit["status"] for hit in claims(memory, "choir")] == ["current"]


def test_no_date_is_invented(memory):
    over = store(memory, "Ana played the tuba.", valid_until="unknown")
    vague = store(memory, "Ana leads the band.", valid_from="label:after the merger")
    placed = store(memory, "Ana plays the cello.", valid_from="2010")

    assert (over["status"], over["valid_until"]) == ("past", "unknown")
    assert (memory.fetch(vague["id"])["status"], vague["valid_from"]) == ("current", "label:after the merger")
    first, *rest = claims(memory, "", valid_at="2015")
    assert first["id"] == placed["id"] and [hit["labels"] for hit in rest] == [["undated", "unreviewed"]] * 2


@pytest.mark.parametrize(
    ("period", "cause"),
    [
        ({"valid_from": "03/04/2025"}, "2025-03-04"),
        ({"valid_from": "2025", "valid_until": "2024"}, "2024, is not after the start, 2025"),
        ({"valid_from": "after the merger"}, "not a date that can be read"),
        ({"valid_from": "last week"}, "depends on when it was said"),
        ({"valid_from": "2099", "valid_until": "unknown"}, "can't be over yet"),
    ],
)
def test_a_period_that_makes_no_sense_is_refused_with_the_cause(memory, period, cause):
    with pytest.raises(Refused, match=cause):
        store(memory, "Ana runs a bakery.", **period)


def test_a_date_in_the_question_orders_as_valid_at_would_but_hides_nothing(memory):
    lives_in(memory, "Lisbon", "2020")
    lives_in(memory, "Porto", "2025-03")

    assert homes(memory, "Where did Ana live in 2024?") == ["Lisbon", "Porto"]
    assert homes(memory, "Where did Ana live in June 2025?")[0] == "Porto"


def test_a_plain_sentence_never_arrives_alone_and_is_settled_in_one_call(memory):
    old = store(memory, "Ana lives in Lisbon.")
    new = store(memory, "Ana moved to Porto.", valid_from="2025-03")
    assert ids(new["similar"]) == [old["id"]] and "ended" not in new
    (first,) = claims(memory, "Lisbon")
    assert (first["id"], ids(first["older"])) == (new["id"], [old["id"]])

    assert revise(memory, old["id"], "end", others=[new["id"]])["valid_until"] == "2025-03"

    (hit,) = claims(memory, "Lisbon")
    assert (hit["id"], ids(hit["history"])) == (new["id"], [old["id"]])


def test_a_date_in_the_wording_breaks_a_tie_between_undated_claims(memory):
    old = store(memory, "Ana lives in Lisbon.")
    new = store(memory, "Ana moved to Porto in March 2025.", replaces=[old["id"]])

    assert ids(claims(memory, "Where did Ana live in 2024?")) == [old["id"], new["id"]]
    assert ids(claims(memory, "Where did Ana live in June 2025?")) == [new["id"], old["id"]]


def test_two_claims_cannot_end_each_other_but_the_first_can_resume(memory):
    old = store(memory, "Deploys go through Jenkins.")["id"]
    new = store(memory, "Deploys go through Travis.", replaces=[old])["id"]

    with pytest.raises(Refused, match="remember it again with `replaces`"):
        revise(memory, new, "end", others=[old])
    assert store(memory, "Deploys go through Jenkins.", replaces=[new])["outcome"] == "resumed"

    (hit,) = claims(memory, "Travis")
    assert (hit["id"], hit["status"], ids(hit["history"])) == (old, "current", [new])


def test_a_chain_of_replacements_leads_to_its_last_link(memory):
    first = store(memory, "Deploys go through Jenkins.")
    second = store(memory, "Releases are built by Travis.", replaces=[first["id"]])
    third = store(memory, "Shipping happens from Buildkite.", replaces=[second["id"]])

    (hit,) = claims(memory, "Jenkins")
    assert (hit["id"], ids(hit["history"])) == (third["id"], [second["id"], first["id"]])

    revise(memory, third["id"], "retract")
    assert ids(claims(memory, "Jenkins")) == [second["id"]]


def test_an_old_message_is_placed_by_its_own_time(memory):
    lives_in(memory, "Porto", evidence=said(memory, "I live in Porto.", "2025-04-01"))
    late = lives_in(memory, "Lisbon", evidence=said(memory, "I live in Lisbon.", "2022-04-01"))

    assert late["status"] == "past"
    assert (homes(memory), homes(memory, valid_at="2023")[0]) == (["Porto"], "Lisbon")


def test_a_passage_says_when_its_claim_has_ended(memory):
    evidence = said(memory, "I live in Lisbon, near the river.", "2022-04-01")
    lisbon = lives_in(memory, "Lisbon", evidence=evidence)
    (hit,) = memory.search("Ana lives in Lisbon", kinds=["claim", "passage"])["results"]
    assert hit["id"] == lisbon["id"]

    porto = lives_in(memory, "Porto", "2025")

    assert memory.search(WHERE)["results"][0]["id"] == porto["id"]
    (found,) = memory.search("near the river", kinds=["passage"])["results"]
    for passage in (found, memory.fetch(evidence[0]["passage"])):
        assert (passage["status"], passage["labels"]) == ("past", ["outdated", "untrusted"])
        assert (ids(passage["claims"]), ids(passage["newer"])) == ([lisbon["id"]], [porto["id"]])


def test_statuses_pick_exactly_what_was_asked_for(memory):
    for city, year in [("Lisbon", "2020"), ("Porto", "2025"), ("Oslo", "2099")]:
        lives_in(memory, city, year)
    revise(memory, lives_in(memory, "Rome", "2010")["id"], "archive")
    revise(memory, lives_in(memory, "Mars", "2015")["id"], "retract")

    wanted = {"past": "Lisbon", "current": "Porto", "future": "Oslo", "archived": "Rome", "retracted": "Mars"}
    for status, city in wanted.items():
        assert homes(memory, statuses=[status]) == homes(memory, "", statuses=[status]) == [city]


def test_a_long_history_is_cut_short_but_never_shown_as_current_or_twice(memory):
    for year in range(2010, 2018):
        lives_in(memory, f"Town{year}", str(year))

    (hit,) = claims(memory, "")
    assert (hit["valid_from"], len(hit["history"]), hit["more_history"]) == ("2017", 3, 4)
    assert "2010" in [old["valid_from"] for old in claims(memory, "Town2010")[0]["history"]]
    assert len(texts(memory.search(statuses=["past"]))) == 7


@pytest.mark.slow
@pytest.mark.anyio
async def test_an_agent_settles_a_similar_claim_as_the_reply_tells_it_to():
    async with agent() as ai:
        await ai.call("remember", memories=[{"text": "Ana lives in Lisbon."}])
        reply = await ai.call("remember", memories=[{"text": "Ana lives in Porto now."}])
        (new,) = reply["memories"]
        assert '"action": "end"' in reply["next"]

        await ai.call("revise", revisions=[{"id": new["similar"][0]["id"], "action": "end", "others": [new["id"]]}])

        assert texts(await ai.call("search", query=WHERE)) == ["Ana lives in Porto now."]
        assert "2025-04-03" in await ai.refusal("search", query=WHERE, valid_at="03/04/2025")


def test_the_command_line_shows_both_homes_in_their_place(memory):
    lisbon = lives_in(memory, "Lisbon", "2020")
    triple = ["--subject", "Ana", "--relation", "lives_in", "--object", "Porto"]
    stored = run("remember", "Ana lives in Porto.", *triple, "--valid-from", "March 2025").stdout
    assert f"ended: {lisbon['id']}" in stored

    shown = " ".join(run("search", WHERE).stdout.split())
    assert shown.startswith("1. Ana lives in Porto.")
    assert "before: Ana lives in Lisbon. past, from 2020 until 2025-03" in shown
    assert run_json("search", WHERE, "--valid-at", "2024")["results"][0]["id"] == lisbon["id"]
