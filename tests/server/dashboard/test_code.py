"""The dashboard on a claim whose code has changed."""

import pytest

from erstwhile import Memory
from tests.app.reflect.test_code import FOLLOWED, PARSER, RENAME, SAID
from tests.driving import store
from tests.repositories import GitRepository
from tests.server.dashboard.conftest import running, settle

pytestmark = pytest.mark.sqlite


@pytest.fixture
def repository(tmp_path):
    made = GitRepository(tmp_path / "logbook")
    made.commit({"parser.py": PARSER}, when="2025-01-10")
    return made


@pytest.fixture
def claim(repository):
    with Memory(actor="tester", project=str(repository.root)) as memory:
        stored = store(memory, SAID)
    repository.commit(RENAME | {"times.py": RENAME["times.py"].replace("(text):", "(text):  # <script>")})
    return stored["id"]


def test_a_page_checks_the_projects_known_folder_and_shows_its_lines_as_text(site, repository, claim):
    shown = site.get(f"/records/{claim}").text

    assert "def parse_timestamp(text):" in shown and "def read_time(text):  # &lt;script&gt;" in shown
    assert f'{repository.root}</span>, on the branch <span class="said">main' in shown
    assert "was renamed to read_time" in site.get("/review", tab="findings").text
    assert "was renamed to read_time" in site.get("/search", query="timestamps").text


def test_the_checkout_that_it_was_started_in_comes_first(repository, claim, tmp_path, monkeypatch):
    repository.git("worktree", "add", "-b", "old", str(tmp_path / "old"), "HEAD~1")
    monkeypatch.chdir(tmp_path / "old")

    with running() as site:
        shown = site.get(f"/records/{claim}").text

    assert SAID in shown and "code changed" not in shown


@pytest.mark.slow
def test_the_owner_follows_a_rename_on_the_records_page(page, site, claim):
    page.goto(site.url(f"/records/{claim}"))

    page.get_by_role("button", name="Follow the code").click()
    page.get_by_role("heading", name=FOLLOWED).wait_for()
    settle(page)

    assert page.locator("#code").count() == 0


def test_the_review_queues_say_what_changed(site, repository, monkeypatch):
    with Memory(actor="tester", project=str(repository.root)) as memory:
        store(memory, SAID)
    monkeypatch.setenv("ERSTWHILE_MODE", "inbox")
    with Memory(actor="tester", project=str(repository.root)) as memory:
        memory.remember([{"text": "Call parse_timestamp() for every log line."}])
    repository.commit(RENAME)

    for tab in ("unreviewed", "proposals"):
        shown = site.get("/review", tab=tab).text
        assert "code changed" in shown and "was renamed to read_time" in shown


def test_a_global_record_is_checked_where_it_was_said(site, repository, tmp_path):
    other = GitRepository(tmp_path / "other")
    other.commit({"parser.py": PARSER}, when="2025-01-11", message="Begin")
    with Memory(project=str(repository.root)) as here, Memory(project=str(other.root)) as there:
        changed = store(here, SAID, project="global")["id"]
        holding = store(there, "Prefer parse_timestamp() to splitting by hand.", project="global")["id"]
    repository.commit(RENAME)

    shown = site.get(f"/records/{changed}").text

    assert "was renamed to read_time" in shown and f"{repository.root}</span>, on the branch" in shown
    assert "code changed" not in site.get(f"/records/{holding}").text
