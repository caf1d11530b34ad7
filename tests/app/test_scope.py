"""Which project and which space a write goes to."""

import os
import sys

import anyio
import mcp_types as types
import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from erstwhile import Memory
from erstwhile.model.errors import Refused
from erstwhile.system.settings import load_settings

pytestmark = pytest.mark.slow_on_postgres

PNPM = {"text": "Use pnpm rather than npm.", "type": "preference"}
MANAGER = {"text": "Ana reports to Bo.", "subject": "Ana", "relation": "reports_to", "object": "Bo"}
LESSON = {"text": "Pin the lockfile.", "type": "lesson", "fields": {"scope": "universal"}}


def remember(project, item, **arguments):
    with Memory(project=str(project)) as memory:
        return memory.remember([item], **arguments)


def found(project, **settings):
    with Memory(project=str(project), **settings) as memory:
        return [hit["text"] for hit in memory.search(kinds=["claim"])["results"]]


@pytest.mark.slow
@pytest.mark.parametrize("item", [PNPM, MANAGER, LESSON, {"kind": "entity", "title": "Bo", "text": "A manager."}])
def test_nothing_is_global_unless_asked(item):
    assert remember("app", item)["memories"][0]["project"] == "app"


@pytest.mark.slow
@pytest.mark.parametrize("by_revising", [True, False])
def test_the_description_of_a_shared_name_stays_where_it_was_given(by_revising):
    remember("app", MANAGER | {"type": "decision"})
    with Memory(project="shop") as memory:
        if by_revising:
            memory.revise([{"id": "Bo", "action": "correct", "text": "Bo runs payroll."}])
        else:
            memory.remember([{"kind": "entity", "title": "Bo", "text": "Bo runs payroll."}])
        assert "payroll" in str(memory.brief(query="Bo"))

    with Memory(project="app") as memory:
        assert "payroll" not in str([memory.brief(), memory.brief(query="Bo")])


def test_global_is_given_on_request():
    assert remember("app", PNPM | {"project": "Global"})["memories"][0]["project"] == "global"


@pytest.mark.parametrize("item", [PNPM, MANAGER])
def test_what_is_said_in_two_projects_is_in_both(item):
    for project in ("app", "shop"):
        remember(project, item)

    for project in ("app", "shop"):
        with Memory(project=project) as memory:
            hits = memory.search(projects=[project], kinds=["claim"])["results"]
        assert [(hit["project"], hit["status"]) for hit in hits] == [(project, "current")]


@pytest.fixture
def folders(tmp_path):
    for name in ("work", "diary", "play"):
        (tmp_path / name).mkdir()
    home = load_settings().home
    home.mkdir(parents=True, exist_ok=True)
    routes = f"""
        {{ folder = '{tmp_path / "work"}', space = "work" }},
        {{ folder = '{tmp_path / "diary"}', space = "ignore" }},
        {{ project = "example.org/acme/*", space = "work" }},
        {{ project = "example.org/secret/*", space = "ignore" }},
    """
    (home / "config.toml").write_text(f"routes = [{routes}]\n[reflect]\nquery_log = true\n")
    return tmp_path


def test_a_routed_folder_writes_to_its_space_and_reads_from_it(folders):
    assert remember(folders / "work", PNPM)["space"] == "work"

    assert found(folders / "work") == found(folders / "play", space="work") == [PNPM["text"]]
    assert found(folders / "play") == []


def test_a_named_project_follows_its_route(folders):
    assert remember(folders / "play", PNPM | {"project": "Example.org/Acme/app"})["space"] == "work"
    assert remember(folders / "play", PNPM | {"project": str(folders / "work")})["space"] == "work"
    assert found(folders / "play") == []


@pytest.mark.parametrize(
    ("folder", "more", "space", "cause"),
    [
        ("diary", {}, "", "keep this folder out"),
        ("diary", {"project": "global"}, "default", "keep this folder out"),
        ("play", {"project": "example.org/secret/plan"}, "", "keep that project out"),
        ("work", {}, "default", "send this to the space work"),
    ],
)
def test_a_write_against_a_route_is_refused(folders, folder, more, space, cause):
    with pytest.raises(Refused, match=cause):
        remember(folders / folder, PNPM | more, space=space)

    assert found(folders / "work") == []


def test_a_write_never_falls_back_to_another_space(folders):
    with Memory(project=str(folders / "work"), space="default") as memory, pytest.raises(Refused, match="add work"):
        memory.remember([PNPM])


def test_an_ignored_folder_leaves_no_query_behind(folders):
    remember(folders / "play", PNPM)
    with Memory(project=str(folders / "diary")) as memory:
        assert memory.search("pnpm zanzibar")["results"]

    files = [file for file in load_settings().home.rglob("*") if file.is_file()]
    assert not any(b"zanzibar" in file.read_bytes() for file in files)


@pytest.mark.slow
def test_a_server_without_a_folder_asks_the_client_for_its_roots(folders):
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "erstwhile", "serve"], env=dict(os.environ), cwd="/"
    )

    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=(folders / "work").as_uri())])

    async def call():
        async with stdio_client(server) as streams, ClientSession(*streams, list_roots_callback=roots) as client:
            await client.initialize()
            return (await client.call_tool("remember", {"memories": [PNPM]})).structured_content

    reply = anyio.run(call)

    assert (reply["space"], reply["memories"][0]["project"]) == ("work", str(folders / "work"))
