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
_SLIPS = (
    (r"[\u2018\u2019\u201c-\u201e]", 'That line has curly quotes: type straight ones (").'),
    (r"[^\S \t]", "That line has a no-break or other special space: type an ordinary one."),
    (r"^\s*```", "Remove the ``` lines that were pasted with it."),
    (r"=\s*[^\W\d]", 'Put text in quotes, as in space = "work"; true and false are in lower case.'),
)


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
    folder = Path(home or os.environ.get("ERSTWHILE_HOME") or _default_home())
    folder = Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 - Path's raises for an unknown user
    config = folder / "config.toml"
    values = read_toml(config) if os.path.exists(config) else {}  # noqa: PTH110 - Path's raises without access
    if "home" in values:
        raise Refused(f"{config} can't move the home that it lies in. Remove `home`, and set ERSTWHILE_HOME instead.")
    values |= {name: found for name in _FROM_ENVIRONMENT if (found := os.environ.get(f"ERSTWHILE_{name.upper()}"))}
    values |= {name: value for name, value in given.items() if value is not None}
    try:
        return Settings.model_validate(values | {"home": folder})
    except ValidationError as error:
        problems = " ".join(explain(error, Settings)).replace("Unknown argument", "Unknown setting")
        problems = problems.replace("Known: home, ", "Known: ")
        raise Refused(f"A setting is wrong, in {config}, the environment or a flag. {problems}") from None


def _default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("erstwhile", appauthor=False)


def read_toml(path: Path) -> dict[str, Any]:
    """Reads a file as editors save it: UTF-8 or UTF-16, with or without a byte order mark."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise Unavailable(f"Can't read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(f"Line {line} of {path} is not UTF-8. Save the file as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}. {_mending(text, str(error))}") from None


def _mending(text: str, error: str) -> str:
    """Names the slips that the parser's message doesn't, some of which can't be seen."""
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    return next((advice for slip, advice in _SLIPS if re.search(slip, line)), "Mend that line.")
