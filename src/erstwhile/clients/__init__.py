"""Connects the server to the MCP clients on this machine."""

from erstwhile.clients.claude_code import hooks_installed
from erstwhile.clients.servers import Registration, registrations

__all__ = ["Registration", "hooks_installed", "registrations"]
