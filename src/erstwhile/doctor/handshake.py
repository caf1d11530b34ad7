"""Starts a server as a client would, and asks who it is."""

import os
from collections.abc import Mapping, Sequence
from tempfile import TemporaryFile
from typing import NamedTuple, TextIO

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp_types import Implementation

from erstwhile import __version__
from erstwhile.model.errors import Unavailable
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub

PATIENCE_SECONDS = 30.0


class Greeting(NamedTuple):
    name: str
    version: str
    tools: int


def shake_hands(command: Sequence[str], env: Mapping[str, str]) -> Greeting:
    """Raises `Unavailable`. The SDK ends the process, and its children, however this turns out."""
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env={**os.environ, **env})
    with TemporaryFile("w+", encoding="utf-8", errors="replace") as said:
        try:
            return anyio.run(_greet, server, said)
        except TimeoutError:
            raise Unavailable(f"it gave no answer in {PATIENCE_SECONDS:g} seconds.") from None
        except OSError as error:
            raise Unavailable(f"{command[0]} can't be started ({error.strerror}).") from error
        except Exception as error:  # the SDK's come in nested groups, of any kind
            said.seek(0)
            last = "".join(said.read(1 << 20).strip().splitlines()[-1:])
            words = f" It said: {headline(scrub(last).text, 400)}" if last else ""
            raise Unavailable(f"it did not complete the MCP handshake.{words}") from error


async def _greet(server: StdioServerParameters, said: TextIO) -> Greeting:
    doctor = Implementation(name="erstwhile-doctor", version=__version__)
    with anyio.fail_after(PATIENCE_SECONDS):
        async with Client(stdio_client(server, errlog=said), client_info=doctor, mode="legacy") as client:
            tools, about = (await client.list_tools()).tools, client.server_info
    return Greeting(about.name if about else "", about.version if about else "", len(tools))
