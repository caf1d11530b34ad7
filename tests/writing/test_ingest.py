import pytest

from erstwhile import Refused
from tests.driving import bytes_of, revise, store, texts

MESSAGES = [
    {"id": "m1", "speaker": "Ana", "text": "I adopted a greyhound called Biscuit.", "at": "2024-05-01T10:00+02:00"},
    {"id": "m2", "speaker": "Ben", "text": "My violin needs new strings."},
]


def test_a_message_is_found_by_meaning_and_leads_back_to_its_source(memory):
    kept = memory.ingest(title="Chat", at="2 May 2024", messages=MESSAGES)
    hit = memory.search("who has a pet dog?")["results"][0]

    assert hit["kind"] == "passage"
    assert (hit["source"], hit["locator"], hit["by"], hit["at"]) == (
        kept["source"],
        "m1",
        "Ana",
        "2024-05-01T08:00:00Z",
    )
    assert memory.fetch(hit["citation"])["text"] == memory.fetch(hit["url"])["text"] == MESSAGES[0]["text"]
    assert "Ben: My violin" in memory.fetch(hit["source"])["text"]


def test_repeating_a_call_or_a_message_adds_nothing(memory):
    kept = memory.ingest(title="Chat", messages=MESSAGES)
    assert memory.ingest(title="Chat", messages=MESSAGES) == {k: kept[k] for k in ("source", "passages")}

    grown = memory.ingest(source=kept["source"], messages=[*MESSAGES, {"id": "m3", "text": "Which strings?"}])
    assert [passage["locator"] for passage in grown["passages"]] == ["m1", "m2", "m3"]
    assert memory.status()["counts"]["passage"] == 3
    assert memory.fetch(kept["source"])["citation"].endswith("@1")
    with pytest.raises(Refused, match="m1"):
        memory.ingest(source=kept["source"], messages=[{"id": "m1", "text": "Something else."}])


def test_evidence_dates_a_claim_and_its_quote_must_be_real(memory):
    kept = memory.ingest(messages=MESSAGES)
    first, second = (passage["id"] for passage in kept["passages"])
    with pytest.raises(Refused, match=f"stands in passage {first}"):
        store(memory, "Ana has a dog.", evidence=[{"passage": second, "quote": "adopted a greyhound"}])
    with pytest.raises(Refused, match="not in"):
        store(memory, "Ana has a cat.", evidence=[{"passage": first, "quote": "adopted a cat"}])

    claim = store(memory, "Ana has a dog.", evidence=[{"passage": kept["source"], "quote": "adopted a  greyhound"}])
    shown = memory.fetch(claim["id"])
    assert (shown["by"], shown["at"], shown["evidence"][0]["passage"]) == ("Ana", "2024-05-01T08:00:00Z", first)
    assert memory.fetch(first)["cited_by"][0]["id"] == claim["id"]


def test_secrets_are_redacted_counted_and_in_no_file(memory, home):
    token = "ghp_" + "Z9y8X7w6V5u4T3s2R1q0P9o8N7m6L5k4J3i2"
    kept = memory.ingest(title=f"About {token}", text=f"# {token}\n\nDeploy with {token} today.")

    assert kept["redacted"] >= 2
    assert "Deploy with [redacted" in memory.search("deploy")["results"][0]["text"]
    for file in filter(lambda path: path.is_file(), home.rglob("*")):
        assert token[4:].lower().encode() not in bytes_of(file).lower()


@pytest.mark.slow
def test_a_million_characters_come_back_whole_and_the_end_is_found(memory):
    text = "\n\n".join(f"Paragraph {n} says little of note. " * 10 for n in range(2900)) + "\n\nThe wombat is last."
    assert len(text) > 1_000_000
    source = memory.ingest(title="Long", text=text)["source"]

    pages = [memory.fetch(source, max_chars=500_000)]
    while "next_offset" in pages[-1]:
        pages.append(memory.fetch(source, max_chars=500_000, offset=pages[-1]["next_offset"]))
    assert "".join(page["text"] for page in pages) == text
    assert "wombat" in texts(memory.search("wombat"))[0]


def test_a_long_message_is_one_hit_and_is_fetched_whole(memory):
    text = "\n\n".join(f"Step {n} of the kiln firing. " * 20 for n in range(6))
    assert len(memory.ingest(messages=[{"id": "only", "text": text}])["passages"]) > 1

    (hit,) = memory.search("kiln")["results"]
    assert memory.fetch(hit["id"])["text"] == text


def test_a_note_is_found_by_section_and_a_cited_passage_outlives_its_revision(memory):
    note = store(memory, "# Tea\n\nSteep for three minutes.\n\n# Bikes\n\nOil the chain.", kind="note", title="Tips")
    hit = memory.search("bicycle maintenance")["results"][0]
    assert (hit["id"], hit["kind"], hit["locator"]) == (note["id"], "note", "Bikes")

    claim = store(memory, "Chains need oil.", evidence=[{"passage": note["id"], "quote": "Oil the chain"}])
    revise(memory, note["id"], "correct", text="# Tea\n\nSteep for three minutes.")
    passage = memory.fetch(memory.fetch(claim["id"])["evidence"][0]["passage"])
    assert passage["status"] == "past" and "Oil the chain" in passage["text"]
    assert "chain" not in texts(memory.search("chain", kinds=["note"]))[0]


def test_a_secret_is_not_cut_in_half_by_a_long_heading(memory):
    kept = memory.ingest(text="# " + "word " * 20 + "card " + "4111 " + "1111 " * 3 + "end\n\nBody.")
    assert "4111" not in str(kept) + str(memory.fetch(kept["source"])).replace(kept["source"], "")
