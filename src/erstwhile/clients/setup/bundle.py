"""Packs the installed package as an MCP bundle. The host's uv installs its dependencies on the first start."""

import io
import json
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

import erstwhile

_ENTRY = "server.py"
_START = "from erstwhile.cli import main\n\nmain()\n"


def bundle() -> bytes:
    """Return the bundle's zip file. The same installation always gives the same bytes."""
    installed = metadata.distribution("erstwhile")
    package = Path(erstwhile.__file__).parent
    files = {
        "manifest.json": json.dumps(_manifest(installed), indent=2).encode(),
        "pyproject.toml": _project(installed).encode(),
        "LICENSE": (installed.read_text("licenses/LICENSE") or "MIT").encode(),
        _ENTRY: _START.encode(),
    }
    for file in sorted(package.rglob("*")):
        name = file.relative_to(package.parent)
        if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            files[name.as_posix()] = file.read_bytes()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _manifest(installed: metadata.Distribution) -> dict[str, Any]:
    # A desktop app works in no repository, wherever it unpacks the bundle.
    arguments = ["run", "--directory", "${__dirname}", _ENTRY, "serve", "--project", "personal"]
    return {
        "manifest_version": "0.4",
        "name": "erstwhile",
        "display_name": "Erstwhile",
        "version": erstwhile.__version__,
        "description": installed.metadata["Summary"],
        "author": {"name": "The Erstwhile maintainers"},
        "license": "MIT",
        "server": {"type": "uv", "entry_point": _ENTRY, "mcp_config": {"command": "uv", "args": arguments}},
        # Which tools there are depends on the mode in the user's configuration.
        "tools_generated": True,
        "prompts_generated": True,
    }


def _project(installed: metadata.Distribution) -> str:
    """Return the bundle's `pyproject.toml`.

    It has no build system, so that uv installs only the dependencies. The package is found beside the entry.
    """
    needed = [requirement for requirement in installed.requires or [] if "extra ==" not in requirement]
    return (
        f'[project]\nname = "erstwhile-bundle"\nversion = "{erstwhile.__version__}"\n'
        f'requires-python = "{installed.metadata["Requires-Python"]}"\n'
        f"dependencies = {json.dumps(needed, indent=4)}\n"
    )
