"""`erstwhile bundle`."""

import json
import os
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from erstwhile import __version__
from tests.driving import Agent, run, run_json, texts

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]


@pytest.mark.anyio
async def test_an_unpacked_bundle_serves_the_users_memory_from_its_own_files(tmp_path, memory):
    folder = tmp_path / "Claude Extensions"
    with zipfile.ZipFile(run_json("bundle")["file"]) as archive:
        assert not [name for name in archive.namelist() if name.endswith(".pyc")]
        archive.extractall(folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    needed = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]
    assert manifest["version"] == __version__
    assert any(name.startswith("mcp") for name in needed)
    assert not any(name.startswith(("erstwhile", "pytest")) for name in needed)
    (folder / "erstwhile" / "clients" / "guidance" / "guides" / "searching.md").unlink()

    # This Python stands in for `uv run --directory FOLDER`, which would install the same dependencies.
    arguments = manifest["server"]["mcp_config"]["args"][3:]
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=folder, env=dict(os.environ))
    async with Client(server) as client:
        await Agent(client).call("remember", memories=[{"text": "Deploys happen on Tuesdays."}])
        assert len((await client.list_prompts()).prompts) == 7
        assert len((await client.list_resources()).resources) == 2

    assert texts(memory.search("deploys")) == ["Deploys happen on Tuesdays."]


def test_a_bundle_replaces_a_file_only_when_told_to():
    file = Path("mine.mcpb")
    file.write_text("precious")

    assert "--yes" in run("bundle", file, check=False).stderr
    assert file.read_text() == "precious"
    assert "end in .mcpb" in run("bundle", "notes.md", "--yes", check=False).stderr
    assert "folder exists" in run("bundle", "missing/mine.mcpb", check=False).stderr

    run("bundle", file, "--yes")
    assert zipfile.is_zipfile(file)
