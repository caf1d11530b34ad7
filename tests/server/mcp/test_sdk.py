"""A server on standard input and output leaves most of the SDK unimported, and can still reach all of it."""

import subprocess
import sys

import pytest

pytestmark = [pytest.mark.no_space, pytest.mark.slow]

PROGRAM = """
import sys
from erstwhile.server.mcp import sdk
sdk.import_for_stdio()
import erstwhile.server.mcp.stdio
assert not {"mcp.client", "cryptography", "httpx2"} & sys.modules.keys()
from mcp import Client
from mcp.server import MCPServer
"""


def test_the_clients_are_imported_only_when_asked_for():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
