"""How `claude` and `codex` are run, so that they answer from the prompt alone."""

import json
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from erstwhile.model.errors import Unavailable

_CODEX_FEATURES = (
    *("shell_tool", "unified_exec", "js_repl", "view_image", "image_generation", "browser_use", "computer_use"),
    *("apps", "plugins", "multi_agent", "goals", "memories", "hooks", "codex_hooks"),
)


@dataclass(frozen=True, slots=True)
class Preset:
    """What is added to a command's arguments and environment."""

    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def preset(name: str) -> Preset:
    if name == "claude":
        return _claude()
    if name == "codex":
        return _codex()
    return Preset()


def _claude() -> Preset:
    """Not --bare, which also turns off a subscription's login. Unlike a flag, a variable fails no older version."""
    arguments = [
        *("-p", "--output-format", "text", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
        *("--settings", '{"disableAllHooks":true}', "--no-session-persistence"),
    ]
    switches = ("SAFE_MODE", "DISABLE_ATTACHMENTS", "DISABLE_CLAUDE_MDS", "DISABLE_AUTO_MEMORY")
    return Preset(arguments, {f"CLAUDE_CODE_{name}": "1" for name in switches})


def _codex() -> Preset:
    """The user's configuration is read, since it names their provider. What it adds to the tools is turned off.

    Unlike --disable, -c takes features that a version lacks.
    """
    overrides = ['web_search="disabled"', "notify=[]", 'developer_instructions=""', "project_doc_max_bytes=0"]
    overrides += [f"features.{feature}=false" for feature in _CODEX_FEATURES]
    servers = [f"{json.dumps(name, ensure_ascii=False)}={{enabled=false}}" for name in _codex_servers()]
    if servers:
        overrides.append(f"mcp_servers={{{','.join(servers)}}}")
    arguments = ["exec", "--ephemeral", "--sandbox", "read-only", "--skip-git-repo-check", "--color", "never"]
    for override in overrides:
        arguments += ["-c", override]
    return Preset(arguments)


def _codex_servers() -> list[str]:
    """The names of the MCP servers in Codex's configuration."""
    config = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser() / "config.toml"
    try:
        return list(tomllib.loads(config.read_text(encoding="utf-8-sig")).get("mcp_servers", {}))
    except FileNotFoundError:
        return []
    except (OSError, TypeError, ValueError) as error:
        raise Unavailable(f"Codex was not run, since {config} can't be read: {error}. Mend that file.") from None
