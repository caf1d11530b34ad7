import time

import anyio.to_thread
import pytest

from erstwhile import Memory
from tests.driving import agent, run, store
from tests.files.vault.own_vault import OwnVault

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_written(home, text):
    return any(text in page.read_text(encoding="utf-8") for page in (home / "vault").rglob("*.md"))


@pytest.mark.anyio
@pytest.mark.parametrize("files", [1, 350])
async def test_a_server_notices_edits_without_being_called(tmp_path, home, files):
    with OwnVault(tmp_path / "Notes", home) as vault:
        for number in range(files):
            vault.write(f"{number}.md", f"Note {number}.")
        async with agent() as client:
            await anyio.to_thread.run_sync(eventually, lambda: vault.count() == files)
            vault.write("New/Kiln.md", "The kiln is hot.")
            await anyio.to_thread.run_sync(eventually, lambda: vault.count() == files + 1)

            assert (await client.call("fetch", id="Kiln"))["text"] == "The kiln is hot."


def test_what_is_stored_appears_while_the_memory_is_open(memory, home):
    store(memory, "The kiln is hot.")

    eventually(lambda: is_written(home, "The kiln is hot."))


def test_a_command_and_a_closing_memory_write_their_pages_first(home):
    run("remember", "The kiln is hot.")
    assert is_written(home, "The kiln is hot.")
    with Memory() as memory:
        store(memory, "The glaze is blue.")

    assert is_written(home, "The glaze is blue.")
