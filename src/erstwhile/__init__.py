"""Memory for AI agents that knows what was true, when, and who said so.

The names in `__all__` are the public Python interface. Every module is private.
"""

from typing import TYPE_CHECKING

from erstwhile.model.errors import ErstwhileError, NotFound, Refused, Unavailable

if TYPE_CHECKING:
    from erstwhile.app.memory import Memory

__version__ = "0.1.0"
__all__ = ["ErstwhileError", "Memory", "NotFound", "Refused", "Unavailable", "__version__"]


def __getattr__(name: str) -> object:
    # On demand, so that the server's handshake and the CLI's help don't load the store.
    if name == "Memory":
        from erstwhile.app.memory import Memory

        return Memory
    raise AttributeError(f"module 'erstwhile' has no attribute {name!r}")
