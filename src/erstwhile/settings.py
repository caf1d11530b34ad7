"""Settings: arguments beat the environment, which beats `config.toml`."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.intake import explain

_FROM_ENVIRONMENT = ("space", "mode", "actor", "offline", "log_level")
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def space_name(name: str) -> str:
    """Lower case, so that a space is the same file on every disk."""
    name = name.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,47}", name) or _WINDOWS_DEVICES.fullmatch(name):
        raise ValueError("a space's name is up to 48 letters, digits, - and _, such as work-notes")
    return name


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    home: Path
    space: Annotated[str, AfterValidator(space_name)] = "default"
    mode: Annotated[Literal["direct"], BeforeValidator(_lowered)] = "direct"
    actor: str = ""
    offline: bool = False
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lowered)] = "info"

    def space_file(self, name: str) -> Path:
        return self.home / "spaces" / f"{name}.db"

    def space_names(self) -> list[str]:
        return sorted(path.stem for path in (self.home / "spaces").glob("*.db"))


def load_settings(home: str | os.PathLike[str] | None = None, **given: Any) -> Settings:
    folder = Path(home or os.environ.get("ERSTWHILE_HOME") or _default_home()).expanduser().absolute()
    config = folder / "config.toml"
    values = read_toml(config) if config.is_file() else {}
    values |= {name: found for name in _FROM_ENVIRONMENT if (found := os.environ.get(f"ERSTWHILE_{name.upper()}"))}
    values |= {name: value for name, value in given.items() if value is not None}
    try:
        return Settings.model_validate(values | {"home": folder})
    except ValidationError as error:
        problems = " ".join(explain(error, Settings))
        raise Refused(f"A setting is wrong, in {config}, the environment or a flag. {problems}") from None


def _default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("erstwhile", appauthor=False)


def read_toml(path: Path) -> dict[str, Any]:
    """Reads a file as editors save it: UTF-8 or UTF-16, with or without a byte order mark."""
    try:
        data = path.read_bytes()
        return tomllib.loads(data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n"))
    except OSError as error:
        raise Unavailable(f"Can't read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML in UTF-8: {error}. Mend that line.") from None
