"""A session read as a conversation, and a passage opened in its place."""

import json
from contextlib import closing
from pathlib import Path

import lxml.html
import pytest

from erstwhile.clients.hooks.capture import tie_in
from erstwhile.model.records import Author, Passage
from erstwhile.system.settings import load_settings
from erstwhile.writing.commit import ChangeContext
from erstwhile.writing.spaces import open_space
from tests.driving import revise, run, store
from tests.files.readers.test_steps import REPAIR, claude, says, typed

pytestmark = pytest.mark.sqlite

ANSWER = "Use `round_total` **last**:\n\n```python\nif a < b:\n\n    print('**<b>**')\n```\n![x](//x.invalid/a)"


def read(site, address):
    reply = site.client.get(address if address.startswith("/s/") else site.url(address))
    assert reply.status_code == 200
    return lxml.html.fromstring(reply.text)


def texts(document, path):
    return [" ".join(element.text_content().split()) for element in document.xpath(path)]


def imported(owner, records):
    Path("s.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    run("import", "s.jsonl")
    return owner.search(kinds=["source"])["results"][0]["id"]


def long_talk(owner, count):
    """Each answer is several passages, and message 102 has what is sought in its last."""
    messages = []
    for number in range(1, count + 1):
        filler = "" if number % 2 else "Calm sea.\n\n" * 250
        ending = "The ferries leave at dawn." if number == 102 else ""
        speaker = "user" if number % 2 else "assistant"
        messages.append({"speaker": speaker, "text": f"Message {number}.\n\n{filler}{ending}"})
    return owner.ingest(title="Talk", messages=messages)["source"]


def numbers(document):
    return [int(text.split()[1].rstrip(".")) for text in texts(document, "//p[starts-with(., 'Message ')]")]


def test_a_session_reads_as_turns_with_steps_folded_code_set_apart_and_memories_beside_them(site, owner, memory):
    session = imported(owner, claude(REPAIR, typed("And in a loop?", uuid="v1"), [says(ANSWER)[0] | {"uuid": "v2"}]))
    made = memory.remember([{"text": "Totals are rounded last."}])
    space = open_space(load_settings(), "default")
    with closing(space.database):
        with space.view() as view:
            turn = view.ledger.rows(Passage, view.position, record=session)[0].origin
        tie_in(space, ChangeContext(Author("claude-code", "hook", "import"), "tie"), {made["change"]: {"turn": turn}})
    revise(owner, made["memories"][0]["id"], "retract")
    store(owner, "Loops use round_total.", evidence=[{"passage": session, "quote": "in a loop"}])

    document = read(site, f"/sessions/{session}")

    first, second = document.xpath("//article")
    assert texts(document, "//section[contains(@class, 'digest')]//li") == ["cart.py", "1a2b3c4 Round last"]
    assert texts(first, "./div/div/div[@class='prose']") == ["Fix the cart's total", "Fixed."]
    folded = texts(first, ".//details[not(@open)]/summary")
    assert folded == ["2 commands, 1 edit, 1 commit, 1 remark, 1 report 1 failed"]
    assert texts(first, ".//*[@class='made']//li") == ["fact retracted Totals are rounded last."]
    assert texts(second, ".//*[@class='made']//a") == ["Loops use round_total."]
    assert texts(second, ".//mark") == ["in a loop"]
    assert second.xpath(".//pre/code/text()") == ["if a < b:\n\n    print('**<b>**')"]
    assert texts(second, ".//p/code | .//strong") == ["round_total", "last"]
    assert "![x](//x.invalid/a)" in second.text_content() and not second.xpath(".//img | .//b")

    hit = read(site, "/search?query=pytest+assert").xpath("//a[contains(@class, 'lead')]/@href")[0]
    assert texts(read(site, hit), "//details[@open]//*[@aria-current]//mark") == ["pytest", "assert"]


def test_paging_either_way_gives_every_message_once(site, owner):
    address = f"/sessions/{long_talk(owner, 140)}"
    forwards = []
    while address:
        document = read(site, address)
        forwards.append(numbers(document))
        address = "".join(document.xpath("//a[@rel='next']/@href"))
    backwards = numbers(document)
    while address := "".join(document.xpath("//a[@rel='prev']/@href")):
        document = read(site, address)
        backwards = numbers(document) + backwards

    assert len(forwards) > 2 and all(page[0] % 2 for page in forwards)
    assert [number for page in forwards for number in page] == backwards == list(range(1, 141))


def test_a_passage_of_a_rewritten_note_stands_in_the_text_that_it_was_a_part_of(site, owner):
    note = store(owner, "# Quay\n\nIt opens at six.\n\n# Tide\n\nIt turns at noon.", kind="note", title="Harbour")
    space = open_space(load_settings(), "default")
    with closing(space.database), space.view() as view:
        passage = view.passages(note["id"])[1].id
    revise(owner, note["id"], "correct", text="It has closed.")

    document = read(site, f"/records/{passage}")

    assert texts(document, "//*[@aria-current]//*[@data-here]")[-1] == "It turns at noon."
    assert "It opens at six." in document.text_content() and "before it changed" in document.text_content()
    assert site.get(f"/sessions/{note['id']}").status_code == 404


@pytest.mark.slow
def test_a_hit_deep_in_a_conversation_opens_there_with_its_words_in_sight(page, site, owner):
    long_talk(owner, 120)
    page.goto(site.url("/search?query=when+does+the+ferry+leave"))

    page.locator("a.lead").first.click()

    page.wait_for_function("() => scrollY > 0")
    mark = page.locator(".message[aria-current] mark", has_text="ferries")
    assert 100 < mark.bounding_box()["y"] < 900
    assert page.get_by_text("Message 101.").count() == page.get_by_text("Message 103.").count() == 1
