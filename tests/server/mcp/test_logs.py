"""The server's log file."""

import pytest

from tests.server.mcp.wire import Wire

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]


def test_the_log_is_rotated_and_holds_no_text_even_at_debug(home, at_startup):
    logs = home / "logs"
    logs.mkdir(parents=True)
    for name in ("server.log", "server.log.1", "server.log.2", "server.log.3"):
        (logs / name).write_text(f"{name}\n".ljust(1_000_000, "."))
    failing = at_startup("""
        from erstwhile.app.tools import reads

        def fail(session, request):
            raise KeyError(request.id)

        reads.answer_fetch = fail
    """)

    with Wire("--log-level", "debug", env=failing) as server:
        id = server.remember("The quokka sleeps.", tags=["quokka"], subject="Quokka")["id"]
        server.call("ingest", title="quokka", text="A quokka wakes.")
        server.call("revise", revisions=[{"id": id, "action": "retract"}], reason="No quokka.")
        server.call("search", query="quokka")
        server.refusal("search", quokka="quokka")
        server.refusal("quokka")
        assert "KeyError" in server.refusal("fetch", id="quokka")
        server.write(b'{"quokka": ')
        server.reply(server.request("tools/call", {"name": "search", "arguments": "quokka"}))
        server.finish()

        # Clients keep a server's stderr in logs of their own.
        assert "quokka" not in server.stderr().lower()
    log = (logs / "server.log").read_text()
    assert "DEBUG search" in log and "ERROR fetch failed: KeyError" in log
    assert "quokka" not in log.lower()
    assert [path.read_text().split()[0] for path in sorted(logs.glob("*.log.*"))] == [
        "server.log",
        "server.log.1",
        "server.log.2",
    ]


def test_the_level_can_be_set_in_the_config(home, keywords_only):
    home.mkdir()
    (home / "config.toml").write_text('log_level = "error"\n')

    with Wire(env=keywords_only) as server:
        server.call("status")
        server.refusal("fetch")
        server.finish()

    assert not (home / "logs" / "server.log").exists()


def test_a_log_that_cannot_be_written_fails_no_call(home, keywords_only):
    home.mkdir()
    (home / "logs").write_text("A file where the folder should be.")

    with Wire("--log-level", "debug", env=keywords_only) as server:
        assert server.remember("Still here.")["change"]
        server.finish()
