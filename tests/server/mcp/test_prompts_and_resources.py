"""The skills as prompts, and the guides and records as resources."""

import json
import re

import pytest
from mcp.shared.exceptions import MCPError

from erstwhile import Memory
from erstwhile.clients import guidance
from erstwhile.model.replies import REFERENCE
from tests.driving import agent, revise, store

pytestmark = [pytest.mark.anyio, pytest.mark.slow_on_postgres]


async def read(client, uri):
    (content,) = (await client.read_resource(uri)).contents
    return json.loads(content.text) if content.mime_type == "application/json" else content.text


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"mode": "legacy"}, {}], ids=["old", "current"])
async def test_skills_and_guides_are_served_without_opening_the_memory(options, home):
    async with agent(**options) as connected:
        client, skills = connected.client, guidance.skills()
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == list(skills)
        for name, text in skills.items():
            (message,) = (await client.get_prompt(name)).messages
            assert message.content.text.startswith("# ") and text.endswith(message.content.text)
        (message,) = (await client.get_prompt("erstwhile-briefing", {"topic": "the move"})).messages
        assert message.content.text.endswith("the move\n")

        guides = {resource.uri for resource in (await client.list_resources()).resources}
        assert guides == set(re.findall(r"erstwhile:guides/[\w-]+", "".join(skills.values())))
        assert [(await read(client, uri))[:2] for uri in guides] == ["# "] * 3

        with pytest.raises(MCPError, match="The prompts are erstwhile-"):
            await client.get_prompt("horoscope")
        with pytest.raises(MCPError, match="colour"):
            await client.get_prompt("erstwhile-briefing", {"colour": "red"})
        with pytest.raises(MCPError, match="erstwhile://SPACE/ID"):
            await client.read_resource("erstwhile:guides/cooking")
    assert not list(home.glob("spaces/*"))


async def test_records_are_resources_in_granted_spaces_only(memory):
    id = store(memory, "Deploys happen on Mondays.")["id"]
    revise(memory, id, "correct", text="Deploys happen on Tuesdays.")
    with Memory(actor="tester", space="diary") as diary:
        private = store(diary, "Ana is looking for another job.")["id"]

    async with agent("--mode", "read-only") as connected:
        client = connected.client
        (template,) = (await client.list_resource_templates()).resource_templates
        record = await read(client, template.uri_template.format(space="default", id=id))
        assert (record["text"], record["notice"]) == ("Deploys happen on Tuesdays.", REFERENCE)
        assert (await read(client, f"{record['url']}%401"))["text"] == "Deploys happen on Mondays."

        with pytest.raises(MCPError, match="not granted"):
            await client.read_resource(f"erstwhile://diary/{private}")
        with pytest.raises(MCPError, match=private):
            await client.read_resource(f"erstwhile://default/{private}")
