"""Drives Erstwhile as its users do: through the command, an MCP client, or `Memory`."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from tests import forking

COMMAND = [sys.executable, "-m", "erstwhile"]
DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"the outside data sets are not at {DATA}")


def bytes_of(path):
    """Closing a database's file in this process would drop its locks, so another process reads it."""
    if ".db" not in path.name:
        return path.read_bytes()
    copying = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"
    return subprocess.run([sys.executable, "-IS", "-c", copying, path], capture_output=True, check=True).stdout


def in_store(sql, *values, space="default"):
    """Runs a statement on a space's own tables, on either engine: to look behind the product, or to damage it."""
    with closing(storage_of(load_settings()).open(space)) as database, database.writing() as connection:
        return connection.run(sql, *values)


def spaces():
    """The names of those that exist, on either engine."""
    return storage_of(load_settings()).names()


def run(*arguments, env=None, input=None, check=True, cwd=None):
    """With `env` it starts a new interpreter, which some variables must reach before it imports anything."""
    arguments = [*map(str, arguments)]
    options = {"env": os.environ | (env or {}), "input": input, "cwd": cwd, "timeout": 180}
    if forking.AVAILABLE and not env:
        done = forking.run(arguments, **options)
    else:
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr and "Erstwhile failed with" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.structured_content
        return result.structured_content["error"]


@asynccontextmanager
async def agent(*flags, name="test-client", env=None, cwd=None, **options):
    server = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "serve", *flags], env=os.environ | (env or {}), cwd=cwd
    )
    async with Client(server, client_info=Implementation(name=name, version="1"), **options) as client:
        yield Agent(client)


def store(memory, text="", **more):
    """Remembers one thing, and returns its part of the reply together with the change."""
    reply = memory.remember([{"text": text, **more}])
    return reply | reply["memories"][0]


def revise(memory, id, action, reason="", **more):
    reply = memory.revise([{"id": id, "action": action, **more}], reason=reason)
    return reply | reply["revisions"][0]


def texts(reply):
    return [hit["text"] for hit in reply["results"]]
