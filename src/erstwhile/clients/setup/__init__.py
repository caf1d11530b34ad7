"""Connects the server to the MCP clients on this machine."""

from erstwhile.clients.setup.known import Registration, hooks_installed, registrations

__all__ = ["Registration", "hooks_installed", "registrations"]
