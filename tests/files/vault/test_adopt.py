import pytest

from tests.driving import revise, run_json, store
from tests.files.vault.pages import Pages

pytestmark = pytest.mark.slow_on_postgres


@pytest.fixture
def vault(home, tmp_path):
    with Pages(home, tmp_path / "Notes") as pages:
        yield pages


def test_another_home_leaves_the_folder_alone(vault, tmp_path, new_database):
    store(vault.agent, "Ship.", kind="note", title="Plan")
    vault.sync()
    before = vault.read("Notes/Plan.md")

    with Pages(tmp_path / "other", vault.root, new_database()) as other:
        store(other.agent, "Wait.", kind="note", title="Other plan")
        assert "--adopt" in other.sync()["warning"]
        assert other.owner.status()["counts"]["note"] == 1
    assert (vault.names(), vault.read("Notes/Plan.md")) == (["Notes/Plan.md"], before)


def test_adopting_rebuilds_every_record_with_its_id_author_and_labels(vault, tmp_path, new_database):
    agent, home = vault.agent, {"subject": "Ana", "relation": "lives_in"}
    source = agent.ingest(title="Web", text="The moon is cheese.")["source"]
    stored = [
        store(agent, "Rows at dawn.", kind="entity", type="person", title="Ana", aliases=["Annie"]),
        store(agent, "Ana lives in Lisbon.", **home, object="Lisbon", valid_from="2020"),
        store(agent, "Ana lives in Porto.", **home, object="Porto", valid_from="2025"),
        store(agent, "The moon is cheese.", evidence=[{"passage": source}]),
        store(vault.owner, "We use <b>tabs</b>.\nAlways.", type="decision", project="app", confidence=0.5),
        store(agent, "Use `a<b>`.\n\n![x](y)\n\n```\n<p a>\n```", kind="note", title="A/B?", tags=["x"], about=["Ana"]),
        store(agent, "Freeze.", type="lesson", title="Clocks", fields={"context": "CI.", "insight": "Time moves."}),
        store(agent, "Dragons fly.", world="saga", about=["Dragon"]),
    ]
    revise(agent, stored[3]["id"], "correct", text="The moon is made of cheese.")
    vault.sync()
    names = vault.names()
    env = {"ERSTWHILE_HOME": str(tmp_path / "new"), "ERSTWHILE_DATABASE_URL": new_database()}

    assert "problems" not in run_json("sync", "--adopt", "--vault", vault.root, env=env)

    kept = "citation kind type title text status by at labels tags aliases fields project world valid_from valid_until"
    with Pages(tmp_path / "new", vault.root, env["ERSTWHILE_DATABASE_URL"]) as new:
        for one in stored:
            before, after = vault.owner.fetch(one["id"]), new.owner.fetch(one["id"])
            assert {name: after.get(name) for name in kept.split()} == {name: before.get(name) for name in kept.split()}
        assert new.names() == names
        new.edit("Entities/Ana.md", new.line("Entities/Ana.md", "Porto."), "")
        new.sync()
        assert new.owner.fetch(stored[1]["id"])["status"] == "current"


def test_a_page_that_lost_its_closing_comment_is_adopted_only_on_request_and_as_untrusted(
    vault, tmp_path, new_database
):
    id = store(vault.owner, "Ana rows.", about=["Ana"])["id"]
    vault.sync()
    vault.write("Entities/Ana.md", vault.shown("Entities/Ana.md") + "- Ana sings.\n")

    with Pages(tmp_path / "new", vault.root, new_database()) as new:
        assert "cut off" in new.sync(adopt=True)["problems"][0]["problem"]
        assert new.claims() == []
        new.write("Entities/Ana.md", new.read("Entities/Ana.md") + "<!-- erstwhile {} -->\n")
        new.sync(adopt=True)
        assert new.owner.fetch(id)["labels"] == ["unreviewed", "untrusted"]
        assert new.claims() == ["Ana rows.", "Ana sings."]


def test_adopting_keeps_evidence_and_says_what_it_could_not(vault, tmp_path, new_database):
    agent = vault.agent
    source = agent.ingest(title="Minutes", text="We ship on Fridays.")["source"]
    evidence = [{"url": "https://example.test/a?b=1"}, {"commit": "abc1234", "path": "src/ship.py"}]
    shipping = store(agent, "We ship weekly.", evidence=evidence, pinned=True, project="personal")["id"]
    revise(agent, shipping, "confirm", evidence=[{"url": "https://example.test/again"}])
    friday = store(agent, "We ship on Fridays.", evidence=[{"passage": source}], project="global")["id"]
    inference = store(agent, "Thursdays are busy.", premises=[friday], project="app")["id"]
    revise(agent, friday, "correct", text="We ship on Mondays.")
    vault.sync()

    with Pages(tmp_path / "new", vault.root, new_database()) as new:
        warning = new.sync(adopt=True)["warning"]

        adopted = new.owner.fetch(shipping)
        for kept in ("https://example.test/a?b=1", "abc1234", "src/ship.py", "https://example.test/again"):
            assert kept in str(adopted)
        for id in (shipping, friday, inference):
            before, after = vault.owner.fetch(id), new.owner.fetch(id)
            assert [after.get(name) for name in ("project", "pinned", "labels")] == [
                before.get(name) for name in ("project", "pinned", "labels")
            ]
        assert "stale" in new.owner.fetch(inference)["labels"]
    assert "citations of passages (1), earlier revisions (1)" in warning
