"""Imports no more of the MCP SDK than a server on standard input and output uses, which saves 19 MB in each."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

# Their `__init__` imports every client, the high-level server and OAuth, with cryptography and an HTTP client.
_PACKAGES = ("mcp", "mcp.server")
_NEEDED = ("mcp.server.lowlevel", "mcp.server.stdio")


def import_for_stdio() -> None:
    """Import the low-level server. Call it before any thread starts. If the SDK is laid out otherwise, do nothing."""
    if "mcp" in sys.modules:
        return
    try:
        for name in _PACKAGES:
            _open_package(name)
        with _validators_built_on_use():
            for name in _NEEDED:
                importlib.import_module(name)
    except (ImportError, AttributeError):
        for name in [name for name in sys.modules if name.partition(".")[0] == "mcp"]:
            del sys.modules[name]


def _open_package(name: str) -> None:
    """Make a package's modules importable. Its `__init__` runs only once one of its own names is asked for."""
    spec = importlib.util.find_spec(name)
    if spec is None or spec.loader is None:
        raise ImportError(name)
    loader = spec.loader
    package = importlib.util.module_from_spec(spec)

    def initialise(attribute: str) -> object:
        if attribute.startswith("_") and attribute != "__all__":  # tools that look into every module ask for these
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = initialise
    sys.modules[name] = package
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)


@contextmanager
def _validators_built_on_use() -> Iterator[None]:
    """Have the models that are defined in the block build their validators at first use. Most are never used."""
    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
