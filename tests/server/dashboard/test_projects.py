"""The Sessions section: a project's page with its mutes, and a file's story."""

import json

import lxml.html
import pytest

from erstwhile import Memory
from tests.driving import run, store
from tests.recall.test_sessions import answered, asked, keep_session, step
from tests.repositories import GitRepository
from tests.server.dashboard.conftest import settle

RULE = "Never deploy on a Friday."


def opened(site, address):
    reply = site.client.get(address if address.startswith("/s/") else site.url(address))
    assert reply.status_code == 200
    return lxml.html.fromstring(reply.text)


def words(document, id):
    return " ".join(document.get_element_by_id(id).text_content().split())


def link(document, text):
    return document.xpath("//main//a[normalize-space() = $text]/@href", text=text)[0]


@pytest.fixture
def repository(tmp_path):
    made = GitRepository(tmp_path / "shop")
    made.commit({"src/cart.py": "def total():\n    return 0\n"}, when="2026-03-01", message="Add the cart")
    return made


@pytest.fixture
def agent(home, repository):
    with Memory(actor="claude", project=str(repository.root)) as memory:
        yield memory


@pytest.fixture
def session(agent):
    """The id of a session that fixed the cart, and left two things to do."""
    turn = {"turn": "Totals:0"}
    return keep_session(
        agent,
        "Totals",
        asked("Why is the total of an empty cart wrong?"),
        step("command", "$ pytest tests\n! AssertionError: 1 != 0", "failed") | turn,
        step("files", "edited src/cart.py\nedited old/src/cart.py") | turn,
        step("command", "$ pytest tests -q", "ok") | turn,
        step("todo", "- [ ] Round the taxes\n- [ ] Translate the receipt") | turn,
        answered("## Cause\n\nIt **began** at `one`."),
        project=agent.status()["project"],
    )[0]


@pytest.mark.sqlite
def test_a_projects_page_shows_the_hooks_very_text_and_mutes_one_entry_of_a_list(site, repository, agent, session):
    def told():
        hook = run("hook", "session-start", input=json.dumps({"cwd": str(repository.root)})).stdout
        shown = opened(site, f"/projects/{session}").xpath("//*[@id='exact']/pre")[0].text
        assert shown == json.loads(hook)["hookSpecificOutput"]["additionalContext"]
        return shown

    store(agent, RULE, type="rule")
    assert RULE in told() and "Translate the receipt" in told()

    (form,) = opened(site, f"/projects/{session}").xpath("//form[button/@aria-label = 'Mute: Translate the receipt']")
    done = site.post(form.action.removeprefix("/s/default"), **form.fields).json()

    assert "Translate the receipt" not in told() and "Round the taxes" in told()
    assert "Translate the receipt" in words(opened(site, f"/projects/{session}"), "muted")
    assert "muted an item" in site.get("/activity").text
    site.post("/undo", change=done["undo"].partition("change=")[2])
    assert "Translate the receipt" in told()


def test_sessions_are_listed_by_day_and_lead_to_their_project(site, agent, session):
    keep_session(agent, "Elsewhere", asked("Hello"), answered("Hello."), day="2026-03-04", project="garden")

    listed = opened(site, opened(site, "/").get_element_by_id("to-sessions").get("href"))
    garden = words(opened(site, link(listed, "garden")), "days")

    assert listed.xpath("//h3/text()") == ["Wednesday, 4 Mar 2026", "Monday, 2 Mar 2026"]
    assert "garden 1 session" in words(listed, "projects")
    assert "Elsewhere" in garden and "Totals" not in garden


def test_a_files_page_tells_its_fixes_its_decisions_and_what_changed_since(site, repository, agent, session):
    namesake = step("files", "edited old/src/cart.py")
    keep_session(agent, "Namesake", asked("Tidy up"), namesake, project=agent.status()["project"], day="2026-02-01")
    store(agent, "Totals in src/cart.py are in cents.", type="decision")
    store(agent, "Nobody calls old/src/cart.py.", type="decision")
    repository.git("mv", "src/cart.py", "src/basket.py")
    repository.commit({}, when="2026-04-01", message="Call it a basket")

    shown = opened(site, link(opened(site, "/sessions"), "cart.py"))

    assert "edited Why is the total of an empty cart wrong?" in words(shown, "story")
    assert "It began at one. Fixed pytest tests failed" in words(shown, "story")
    assert "Namesake" not in words(shown, "story") and "Cause" not in words(shown, "story")
    assert "in cents" in words(shown, "decided") and "Nobody" not in words(shown, "decided")
    assert "src/basket.py" in words(shown, "since") and "Call it a basket" in words(shown, "since")
    assert "Add the cart" not in words(shown, "since")


@pytest.mark.slow
@pytest.mark.sqlite
def test_the_owner_mutes_a_rule_by_key_and_unmutes_it(site, page, agent):
    rule = store(agent, RULE, type="rule")
    page.goto(site.url(f"/projects/{rule['id']}"))
    settle(page)

    page.keyboard.type("jm")
    page.locator("#muted").get_by_text(RULE).wait_for()
    settle(page)
    assert RULE not in json.dumps(agent.brief())

    page.get_by_role("button", name=f"Unmute: {RULE}").click()
    page.get_by_role("button", name=f"Mute: {RULE}", exact=True).wait_for()
    assert RULE in json.dumps(agent.brief())
