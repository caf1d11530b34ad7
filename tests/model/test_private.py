"""Text between <private> tags is never kept."""

import json

import pytest

from erstwhile import Memory
from erstwhile.model.errors import Refused
from erstwhile.model.text.private import without_private
from tests.driving import in_store, run, store, texts

pytestmark = pytest.mark.no_space


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b</private> c", "a c"),
        ("a<private>b</private>c", "a c"),
        ("a <PRIVATE>b\n\nb</Private >.", "a ."),
        ('<private reason="pay">b</private> c', "c"),
        ("a <private>b <private>b</private> b</private> c", "a c"),
        ("a <private>b <private>b</private> b", "a "),
        ("a <private>b\nb", "a "),
        ("my pin is<private>1234", "my pin is"),
        ("a <private>b `</private>` b</private> c", "a c"),
        ("Use `<private>` like <private>b</private> this", "Use `<private>` like this"),
        ("Key<Private> k; <private>b</private> c", "Key<Private> k; c"),
        ("```\nPIN=<private>b</private>\n```\nc", "```\nPIN=\n```\nc"),
        ("`code` <private>b `code`", "`code` "),
    ],
)
def test_private_text_is_left_out(text, kept):
    assert without_private(text) == kept


@pytest.mark.parametrize(
    "text",
    [
        "`<private>` opens it, and `</private>` closes it.",
        "Wrap it in <private>…</private> or <private>...</private>, please.",
        "The <private> tag hides text.",
        "fn sign(key: PKey<Private>, other: &pkey<Private>) {}",
        'if "<private>" in text: skip()',
        "```js\n// strips <private> from prompts\n```\nThat is all.",
        "ssh -i <private key> or <private-key>, a stray </private>",
    ],
)
def test_talk_about_the_tag_is_kept(text):
    assert without_private(text) == text


def assert_nowhere(home, word):
    for path in home.rglob("*"):
        assert not path.is_file() or word.encode() not in path.read_bytes().lower(), path


@pytest.mark.parametrize("mode", ["direct", "inbox"])
def test_no_tool_keeps_private_text(home, mode):
    hidden = "<private>zanzibar</private>"
    with Memory(mode=mode) as memory:
        triple = {"subject": "Ana", "relation": "lives_in", "object": hidden}
        note = {"kind": "note", "title": f"Trip {hidden}", "text": "Pack.\n<private>\n# Zanzibar\nx\n</private>"}
        claim = {"text": f"Ana moved. {hidden}", "tags": [hidden], "fields": {hidden: 1, "to": [hidden]}}
        memory.remember([claim | triple, {"text": hidden}, note], reason=f"Asked {hidden}")
        memory.remember(json.dumps([{"text": "Rui left. <private>zanzibar"}, {"text": "Eva stays."}]))
        memory.ingest(title=hidden, text="# Plan\nGo.\n<private>\n# Zanzibar\nzanzibar\n</private>\nBack.")
        memory.ingest(messages=[{"text": hidden}, {"text": "Hi <private>zanzibar"}, {"text": "Still here."}])
        memory.search(f"moved {hidden}")
        if mode == "direct":
            found = str(in_store("SELECT text FROM records UNION SELECT text FROM passages"))
            assert all(words in found for words in ("Ana moved.", "Eva stays.", "Back.", "Still here."))

    assert_nowhere(home, "zanzibar")


def test_a_call_is_refused_only_if_nothing_remains(memory):
    id = store(memory, "We deploy on Tuesdays.")
    hidden = "<private>zanzibar</private>"

    for call in (
        lambda: memory.remember([{"text": hidden}]),
        lambda: memory.ingest(text=hidden),
        lambda: memory.ingest(messages=[{"text": hidden}]),
        lambda: memory.revise([{"id": id, "action": "correct", "text": hidden}]),
    ):
        with pytest.raises(Refused, match="private text is never kept"):
            call()


def test_an_imported_file_loses_its_private_sections_and_their_headings(home, memory, tmp_path):
    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "a.md").write_text("Intro.\n<private>\n# Zanzibar\nzanzibar\n</private>\n## Later\nMarkdown end.\n")
    (folder / "b.html").write_text("<html><p>Intro.<private><h1>Zanzibar</h1><p>zanzibar</private><p>Element end.")
    (folder / "c.html").write_text("<html><p>&lt;private&gt;<h1>Zanzibar</h1><p>&lt;/private&gt;<p>Escaped end.")
    (folder / "d.md").write_text("<private>\n# Zanzibar\nzanzibar")

    run("import", "--no-embed", folder)

    found = " ".join(texts(memory.search("end")))
    assert all(f"{kind} end." in found for kind in ("Markdown", "Element", "Escaped"))
    assert_nowhere(home, "zanzibar")
