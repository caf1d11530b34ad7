"""Connects the server to the MCP clients on this machine."""

from erstwhile.clients.setup.known import HookState, Registration, hook_states, registrations

__all__ = ["HookState", "Registration", "hook_states", "registrations"]
