"""Which space and project each imported turn and document gets."""

import json
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import pytest

from erstwhile import Memory
from tests.driving import in_store, run, spaces, texts
from tests.files.importer.test_run import imported, write


def repository(name):
    Path(name, ".git").mkdir(parents=True)
    Path(name, ".git/config").write_text(f'[remote "origin"]\nurl = git@example.test:acme/{name}.git\n')
    return Path(name).resolve()


def route(home, **folders):
    home.mkdir(exist_ok=True)
    lines = [
        f"[[routes]]\nfolder = {json.dumps(str(folder))}\nspace = '{space}'\n" for space, folder in folders.items()
    ]
    (home / "config.toml").write_text("".join(lines))


def save(records, name="session.jsonl"):
    write(name, "".join(json.dumps(record) + "\n" for record in records))
    return name


def message(role, content, folder):
    record = {"type": role, "sessionId": "s", "uuid": str(uuid4()), "cwd": str(folder), "gitBranch": Path(folder).name}
    return record | {"timestamp": datetime.now(UTC).isoformat(), "message": {"role": role, "content": content}}


def claude(*turns, title="Made from every turn"):
    records = [{"type": "ai-title", "aiTitle": title}]
    for folder, word in turns:
        records += [message("user", f"Ask {word}", folder), message("assistant", f"Answer {word}", folder)]
    return records


def codex(*turns, is_context_first=True, remote=""):
    meta = {"id": "thread", "cwd": str(turns[0][0]), "git": {"repository_url": remote}}
    records = [("session_meta", meta), ("event_msg", {"type": "thread_name_updated", "thread_name": "Made from every"})]
    for folder, word in turns:
        opening = [
            ("turn_context", {"cwd": str(folder)}),
            ("event_msg", {"type": "user_message", "message": f"Ask {word}"}),
        ]
        records += opening if is_context_first else reversed(opening)
        records.append(("event_msg", {"type": "agent_message", "message": f"Answer {word}"}))
    return [{"type": kind, "payload": payload} for kind, payload in records]


def older_codex(*turns):
    return codex(*turns, is_context_first=False)


def kept(space="default"):
    """Each passage's text, with its project."""
    with Memory(space=space) as memory:
        hits = memory.search("ask answer", kinds=["passage"], limit=50)["results"]
        return {hit["text"]: memory.fetch(hit["source"]).get("project") for hit in hits}


def turn(word, project):
    return {f"Ask {word}": project, f"Answer {word}": project}


@pytest.mark.parametrize("client", [claude, codex, older_codex])
def test_each_turn_goes_where_its_own_folder_says(client, home):
    shop, blog, payroll, job = map(repository, ("shop", "blog", "payroll", "job"))
    route(home, ignore=payroll, work=job)
    turns = [(shop, "cart"), (payroll, "salary"), (job, "audit"), (blog, "theme"), (shop / "src", "tax")]
    file = save(client(*turns))

    reply = imported(file)

    in_shop = turn("cart", "example.test/acme/shop") | turn("tax", "example.test/acme/shop")
    assert kept() == in_shop | turn("theme", "example.test/acme/blog")
    assert kept("work") == turn("audit", "example.test/acme/job")
    assert sorted(in_store("SELECT DISTINCT title FROM records")) == [("Ask cart",), ("Ask theme",)]
    assert reply["skipped"]["messages ignored by a route"] == 2
    Path(file).touch()
    assert imported(file)["passages"] == 0


@pytest.mark.parametrize("client", [claude, codex, older_codex])
def test_a_conversation_that_leaves_an_ignored_folder_is_kept_from_there_without_its_name(client, home):
    shop, payroll = repository("shop"), repository("payroll")
    route(home, ignore=payroll)

    imported(save(client((payroll, "salary"), (shop, "cart")), "-home-payroll/session.jsonl"))

    assert kept() == turn("cart", "example.test/acme/shop")
    assert "payroll" not in str(in_store("SELECT title, fields, origin FROM records"))


def test_a_turn_whose_tools_only_pass_through_an_ignored_folder_is_left_out(home):
    shop, payroll = repository("shop"), repository("payroll")
    route(home, ignore=payroll)
    visit = message("user", [{"type": "tool_result", "content": "90,000"}], payroll)
    passing = [message("user", "Ask salary", shop), visit, message("assistant", "Answer salary", shop)]
    rollout = codex((shop, "tax"), (shop, "bonus"))
    call = {"type": "function_call", "arguments": json.dumps({"workdir": "../payroll"})}
    rollout.insert(-1, {"type": "response_item", "payload": call})

    imported(save([*passing, *claude((shop, "cart"))]), save(rollout, "rollout.jsonl"))

    assert kept() == turn("cart", "example.test/acme/shop") | turn("tax", "example.test/acme/shop")


def test_turns_that_are_stored_where_their_conversation_began_are_not_doubled(home):
    shop, job = repository("shop"), repository("job")
    file = save(claude((shop, "cart"), (job, "audit")))
    imported(file)
    route(home, work=job)

    assert imported(file)["passages"] == 0


def test_a_folder_outside_git_is_one_project_with_its_subfolders_and_no_folder_is_personal():
    write("thesis/drafts/notes.md", "Ask notes")
    thesis = Path("thesis").resolve()
    chat = [{"uuid": "c", "name": "Trip", "chat_messages": [{"uuid": "m", "sender": "human", "text": "Ask ferry"}]}]
    write("conversations.json", json.dumps(chat))

    imported(save(claude((thesis, "outline"), (thesis / "drafts", "draft"))), "conversations.json", "thesis")

    in_thesis = turn("outline", str(thesis)) | turn("draft", str(thesis)) | {"Ask notes": str(thesis)}
    assert kept() == in_thesis | {"Ask ferry": "personal"}


def test_a_removed_worktree_belongs_to_its_repository_or_is_reported(tmp_path):
    gone, unknown = tmp_path / "worktrees/6f21/shop", tmp_path / "shop-fix"
    rollout = save(
        codex((gone, "refunds"), (gone / "src", "cents"), remote="git@example.test:acme/shop.git"), "r.jsonl"
    )

    said = run("import", "--no-embed", rollout, save(claude((unknown, "checkout"), (unknown / "src", "tax")))).stdout

    in_shop = turn("refunds", "example.test/acme/shop") | turn("cents", "example.test/acme/shop")
    assert kept() == in_shop | turn("checkout", str(unknown)) | turn("tax", str(unknown))
    assert str(unknown) in said.replace("\n", "")
    assert "rename_project" in said
    assert "6f21" not in said


def test_a_removed_worktree_is_bound_by_its_repositorys_route(tmp_path, home):
    write(home / "config.toml", "[[routes]]\nproject = 'example.test/acme/*'\nspace = 'ignore'\n")
    gone = tmp_path / "worktrees/shop"

    imported(save(codex((gone, "refunds"), (gone / "src", "cents"), remote="https://example.test/acme/shop")))

    assert spaces() == []


def test_a_conversation_filed_under_its_gone_folder_joins_its_repository_when_read_again(tmp_path):
    turns = (tmp_path / "worktrees/shop", "refunds")
    imported(save(codex(turns)))

    assert imported(save(codex(turns, remote="https://example.test/acme/shop")))["passages"] == 0
    assert kept() == turn("refunds", "example.test/acme/shop")


def test_no_title_is_made_from_private_text():
    shop = repository("shop")
    records = claude((shop, "cart"), title="Zebulon's divorce")
    records.insert(1, message("user", "<private>\nZebulon's\ndivorce</private>\nAsk lawyer", shop))
    write("note.md", "<private>\n# Zebulon\n\nHis divorce\n</private>\n\nAsk otters")

    imported(save(records), "note.md")

    assert sorted(in_store("SELECT DISTINCT title FROM records")) == [("Ask lawyer",), ("note",)]


def test_a_moved_document_stays_one_source_and_a_copy_is_another(memory):
    lines = "Otters swim.\n\nBadgers dig.\n\nThe office is in {}.\n"
    write("a/office.md", lines.format("Lisbon"))
    imported("a")
    Path("a/office.md").rename("a/place.md")
    assert imported("a")["passages"] == 0

    Path("a/place.md").unlink()
    write("b/place.md", lines.format("Porto"))
    imported("b")
    assert [text.split()[-1] for text in texts(memory.search("office"))] == ["Porto."]

    write("c/place.md", lines.format("Porto"))
    imported("c")
    assert len(memory.search(kinds=["source"])["results"]) == 2


def test_another_file_of_the_same_name_replaces_no_deleted_one(memory):
    write("a/README.md", "# About\n\nOtters swim.\n")
    imported("a")
    Path("a/README.md").unlink()
    write("b/README.md", "# About\n\nBadgers dig.\n")
    imported("b")

    assert len(memory.search(kinds=["source"])["results"]) == 2
