"""A message that a later one overturns arrives with that one, in a search and in what the prompt hook tells."""

import json
import threading
from contextlib import closing

import pytest

from erstwhile.app.runtime import Runtime
from erstwhile.cli.options import owners_memory
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.lending import LentResources
from erstwhile.clients.hooks.prompt import remind
from erstwhile.recall.search import overturns
from erstwhile.recall.search.key_sentences import SentenceFinder
from erstwhile.recall.search.sentence_judge import MOST_PAIRS
from erstwhile.system.pair_judge.judge import PairJudge
from erstwhile.system.settings import load_settings
from tests.driving import in_store, run

QUESTION = "When is the design review?"
OLD = "The design review is on Tuesday at 3 PM."
NEW = "The design review has been moved to Thursday at 10 AM."
PADDED_NEW = f"Thanks for the release notes. {NEW} Lunch is at noon, as it always is on Fridays."


@pytest.fixture
def judged(monkeypatch):
    """The pairs that reach the real judge."""
    pairs = []
    real = PairJudge.judge

    def recording(judge, asked):
        pairs.extend(asked)
        return real(judge, asked)

    monkeypatch.setattr(PairJudge, "judge", recording)
    return pairs


def talk(memory, day, speaker, text, **more):
    reply = memory.ingest(
        title=f"Talk {day}", at=f"2025-03-{day:02}", messages=[{"speaker": speaker, "text": text}], **more
    )
    memory.session.embeddings.embed_all(memory.session.space(), lambda _: None)
    return reply


def hits(memory, question=QUESTION, **more):
    return memory.search(question, **more)["results"]


def labelled(found):
    return [hit["text"] for hit in found if "likely_outdated" in hit.get("labels", [])]


@pytest.mark.sqlite
def test_the_update_comes_first_and_the_old_message_says_what_overturned_it(owner):
    talk(owner, 1, "user", OLD)
    talk(owner, 9, "user", PADDED_NEW)

    new, old = hits(owner)

    assert new["text"] == PADDED_NEW
    assert (old["text"], old["status"], old["labels"]) == (OLD, "current", ["likely_outdated"])
    assert [(later["id"], later["text"]) for later in old["later"]] == [(new["id"], f"…{NEW}…")]


@pytest.mark.sqlite
def test_pages_of_one_hit_have_the_same_order(owner):
    talk(owner, 1, "user", OLD)
    talk(owner, 9, "user", PADDED_NEW)

    pages = [hits(owner, limit=1, offset=offset)[0]["text"] for offset in (0, 1)]

    assert pages == [PADDED_NEW, OLD]


@pytest.mark.sqlite
def test_the_time_of_saying_counts_and_not_that_of_storing(owner):
    talk(owner, 9, "user", PADDED_NEW)
    talk(owner, 1, "user", OLD)

    assert labelled(hits(owner)) == [OLD]


@pytest.mark.sqlite
def test_a_question_about_the_past_or_a_filter_keeps_the_old_message_as_it_is(owner, judged):
    talk(owner, 1, "user", OLD)
    talk(owner, 9, "user", PADDED_NEW)

    for found in (hits(owner, f"{QUESTION} On 1 March 2025"), hits(owner, before="2025-03-05")):
        assert found[0]["text"] == OLD
        assert not labelled(found)
    assert not judged


@pytest.mark.sqlite
def test_a_message_that_also_holds_changes_nothing(owner, judged):
    talk(owner, 1, "user", OLD)
    talk(owner, 9, "user", "The design review will be chaired by Ana.")

    found = hits(owner)

    assert judged
    assert not any("later" in hit or "labels" in hit for hit in found)


@pytest.mark.sqlite
def test_a_less_sure_update_comes_along_but_labels_and_moves_nothing(owner, monkeypatch):
    monkeypatch.setattr(overturns, "VERY_SURE", 1.0)
    talk(owner, 1, "user", OLD)
    talk(owner, 9, "user", PADDED_NEW)

    found = hits(owner)

    assert found[0]["text"] == OLD
    assert NEW in found[0]["later"][0]["text"]
    assert not labelled(found)


@pytest.mark.sqlite
def test_an_assistant_is_shown_with_the_persons_words_but_does_not_push_them_down(owner):
    talk(owner, 1, "user", OLD)
    talk(owner, 9, "assistant", PADDED_NEW)

    found = hits(owner)

    assert found[0]["text"] == OLD
    assert NEW in found[0]["later"][0]["text"]
    assert not labelled(found)


@pytest.mark.sqlite
def test_an_agents_account_of_a_talk_is_untrusted_and_overturns_nothing_of_the_owners(memory, owner, judged):
    talk(owner, 1, "user", OLD)
    talk(memory, 9, "user", PADDED_NEW)

    found = hits(owner)

    assert [(hit["text"], hit.get("labels")) for hit in found] == [(OLD, None), (PADDED_NEW, ["untrusted"])]
    assert not judged


@pytest.mark.sqlite
def test_another_project_overturns_nothing(owner, judged):
    talk(owner, 1, "user", OLD, project="shop")
    talk(owner, 9, "user", PADDED_NEW, project="blog")

    assert [hit.get("later") for hit in hits(owner)] == [None, None]
    assert not judged


@pytest.mark.sqlite
def test_what_two_people_say_of_themselves_is_not_compared(owner, judged):
    talk(owner, 1, "Ana", "My desk is on the second floor.")
    talk(owner, 9, "Ben", "My desk is now on the fifth floor.")

    assert len(hits(owner, "Which floor is the desk on?")) == 2
    assert not judged


@pytest.mark.sqlite
def test_a_search_judges_few_pairs_however_often_the_matter_came_up(owner, judged):
    for day in range(1, 13):
        talk(owner, day, "user", f"The design review is on {day} April.")

    hits(owner)

    assert 0 < len(judged) <= MOST_PAIRS


def test_a_pair_is_judged_once_and_erased_with_either_message(owner, judged):
    talk(owner, 1, "user", OLD)
    talk(owner, 9, "user", PADDED_NEW)
    first = hits(owner)
    owner.session.usage.flush()

    assert labelled(hits(owner)) == [OLD]
    assert judged == [(OLD, NEW)]

    run("erase", first[0]["source"], "--yes")

    assert in_store("SELECT count(*) FROM judgements") == [(0,)]
    assert not labelled(hits(owner))


@pytest.mark.sqlite
def test_without_the_judge_both_are_shown_unlabelled(monkeypatch):
    monkeypatch.setenv("ERSTWHILE_PAIR_JUDGE", "false")
    with owners_memory() as owner:
        talk(owner, 1, "user", OLD)
        talk(owner, 9, "user", PADDED_NEW)

        found = hits(owner)

    assert len(found) == 2
    assert not labelled(found)


@pytest.mark.sqlite
def test_the_prompt_hook_tells_the_update_with_the_old_answer_under_it(owner, judged):
    talk(owner, 1, "assistant", OLD, project="shop")
    talk(owner, 9, "user", PADDED_NEW, project="shop")

    for session in ("one", "another"):
        context = remind(load_settings(), Event(session, prompt="Is the design review on Tuesday?", project="shop"))
        (told,) = [json.loads(line) for line in context.text.splitlines() if line.startswith("{")]
        assert NEW in told["text"]
        assert [(old["text"], old["labels"]) for old in told["older"]] == [(OLD, ["likely_outdated"])]
    assert judged == [(OLD, NEW)]


@pytest.mark.sqlite
def test_a_server_judges_a_hooks_new_pairs_after_it_has_answered(owner, judged):
    talk(owner, 1, "assistant", OLD, project="shop")
    talk(owner, 9, "user", PADDED_NEW, project="shop")
    settings = load_settings()

    with closing(Runtime(settings, background=False)) as runtime:

        def told(session):
            event = Event(session, prompt="Is the design review on Tuesday?", project="shop")
            return remind(settings, event, LentResources(settings, runtime)).text

        first = told("one")
        for thread in threading.enumerate():
            if thread.name == "judging for a hook":
                thread.join()
        runtime.usage_writer.flush()

        assert OLD in first
        assert "likely_outdated" not in first
        assert "likely_outdated" in told("another")
    assert judged == [(OLD, NEW)]


@pytest.mark.no_space
def test_of_a_sentence_that_runs_on_only_the_clauses_on_the_matter_are_taken():
    aside = "and there is a great deal more that could be said about the weather on that day, " * 4
    message = f"```\nbudget = venue\n```\nWell, {aside}but the venue budget is 900 euros, {aside}"

    sentence = SentenceFinder({"venu": 3.0, "budget": 3.0, "euro": 1.0}).key_sentence(message)

    assert "the venue budget is 900 euros" in sentence.text
    assert len(sentence.text) < len(aside)
