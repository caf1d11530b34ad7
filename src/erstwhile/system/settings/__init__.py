"""Settings, and how they are read: arguments beat the environment, which beats `config.toml`."""

import getpass
import json
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import Mode, Toolset
from erstwhile.model.requests.validation import explain
from erstwhile.model.time.zones import set_default_zone, zone_named
from erstwhile.system.settings.sections import (
    BackupSettings,
    DreamSettings,
    EmbedderSettings,
    HttpSettings,
    ReflectSettings,
    Route,
    TraceSettings,
    VaultSettings,
    checked_grants,
    joined,
    lowered,
    mode_name,
)

_FROM_ENVIRONMENT = (
    "space",
    "mode",
    "actor",
    "offline",
    "log_level",
    "database_url",
    "check_code",
    "pair_judge",
    "timezone",
)

_SLIPS = (
    (r"[\u2018\u2019\u201c-\u201e]", 'That line has curly quotes: type straight ones (").'),
    (r"[^\S \t]", "That line has a no-break or other special space: type an ordinary one."),
    (r"^\s*```", "Remove the ``` lines that were pasted with it."),
    (r"=\s*[^\W\d]", 'Put text in quotes, as in space = "work"; true and false are in lower case.'),
)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file as editors save it: UTF-8 or UTF-16, with or without a byte order mark."""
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
    """Return advice on the slips that the parser's message doesn't name, some of which can't be seen."""
    place = re.search(r"at line (\d+)", error)
    index = int(place[1]) - 1 if place else -1
    line = text.split("\n")[index]
    return next((advice for slip, advice in _SLIPS if re.search(slip, line)), "Mend that line.")


def _database(url: str) -> str:
    """Check a database's URL. The error never repeats it, since it may hold a password."""
    url = url.strip()
    if url and not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("give a PostgreSQL address, such as postgresql://erstwhile@localhost/memory")
    return url


def _timezone(name: str) -> str:
    name = name.strip()
    if name:
        try:
            zone_named(name)
        except Refused as error:
            raise ValueError(str(error)) from None
    return name


class Settings(BaseModel):
    """All the settings of a home."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    home: Path
    space: Annotated[str, BeforeValidator(joined), AfterValidator(checked_grants)] = "default"
    mode: Annotated[Mode, BeforeValidator(mode_name)] = "direct"
    actor: str = ""
    timezone: Annotated[str, AfterValidator(_timezone)] = ""
    tools: Annotated[Toolset, BeforeValidator(lowered)] = "erstwhile"
    offline: bool = False
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(lowered)] = "info"
    cutting: Annotated[Literal["paragraphs", "meaning"], BeforeValidator(lowered)] = "paragraphs"
    steps: bool = True
    check_code: bool = True
    pair_judge: bool = True
    subagent_rules: bool = False
    hook_chars: int = Field(default=10_000, ge=0, le=10_000)
    database_url: Annotated[str, AfterValidator(_database)] = Field(default="", repr=False)
    http: HttpSettings = HttpSettings()
    embedder: EmbedderSettings = EmbedderSettings()
    backup: BackupSettings = BackupSettings()
    vault: VaultSettings = VaultSettings()
    reflect: ReflectSettings = ReflectSettings()
    traces: TraceSettings = TraceSettings()
    dream: DreamSettings = DreamSettings()
    routes: tuple[Route, ...] = ()
    ingest_folders: tuple[Annotated[str, Field(pattern=r"^[^\x00]+$")], ...] = ()

    @property
    def grants(self) -> dict[str, Mode]:
        """The spaces that an agent reaches, each with its mode. The first is the default."""
        pairs = (grant.partition(":") for grant in self.space.split(","))
        return {name: cast(Mode, mode or self.mode) for name, _, mode in pairs}

    @property
    def backup_folder(self) -> Path:
        return self.home / os.path.expanduser(self.backup.folder)  # noqa: PTH111

    @property
    def vault_folder(self) -> Path:
        return self.home / os.path.expanduser(self.vault.path)  # noqa: PTH111

    @property
    def has_default_vault(self) -> bool:
        return self.vault_folder == self.home / "vault"

    @property
    def spaces_folder(self) -> Path:
        return self.home / "spaces"

    @property
    def accounts_file(self) -> Path:
        return self.home / "accounts.db"

    def space_file(self, name: str) -> Path:
        return self.spaces_folder / f"{name}.db"


def load_settings(
    home: str | os.PathLike[str] | None = None, *, vault: str | os.PathLike[str] | None = None, **given: Any
) -> Settings:
    """Read a home's settings, with the environment and then the `given` values over those of `config.toml`.

    From then on this process counts days in their time zone.
    """
    folder = Path(home or os.environ.get("ERSTWHILE_HOME") or default_home())
    folder = Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 - Path's raises for an unknown user
    config = folder / "config.toml"
    values = read_toml(config) if os.path.exists(config) else {}  # noqa: PTH110 - Path's raises without access
    if "home" in values:
        raise Refused(f"{config} can't move the home that it lies in. Remove `home`, and set ERSTWHILE_HOME instead.")
    for name in _FROM_ENVIRONMENT:
        value = os.environ.get(f"ERSTWHILE_{name.upper()}")
        if value:
            values[name] = value
    values = _overridden(values, given)
    if not isinstance(values.setdefault("vault", {}), dict):
        raise Refused(f'In {config}, write `vault` as a table: a line [vault], then a line such as path = "~/Notes".')
    vault = vault or os.environ.get("ERSTWHILE_VAULT")
    if vault:
        values["vault"]["path"] = str(Path(os.path.expanduser(vault)).absolute())  # noqa: PTH111
    try:
        settings = Settings.model_validate(values | {"home": folder})
    except ValidationError as error:
        problems = " ".join(explain(error, Settings)).replace("Unknown argument", "Unknown setting")
        problems = problems.replace("Known: home, ", "Known: ")
        raise Refused(f"A setting is wrong, in {config}, the environment or a flag. {problems}") from None
    set_default_zone(settings.timezone)
    return _with_placed_model(settings)


def _overridden(values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Return the values with the given ones over them, a table key by key.

    A table that the file misspells is left for validation to refuse.
    """
    values = dict(values)
    for name, value in given.items():
        if isinstance(value, dict):
            table = values.get(name, {})
            if isinstance(table, dict):
                values[name] = _overridden(table, value)
        elif value is not None:
            values[name] = value
    return values


def _with_placed_model(settings: Settings) -> Settings:
    """Resolve a model's folder from the home, since a server's working directory is the agent's."""
    if not settings.embedder.is_folder:
        return settings
    folder = settings.home / os.path.expanduser(settings.embedder.model)  # noqa: PTH111
    return settings.model_copy(update={"embedder": settings.embedder.model_copy(update={"model": str(folder)})})


def require_stored_database(settings: Settings, started_later: str) -> None:
    """Refuse a database that only the environment names, where a process is started later.

    That process would work on an empty SQLite space. The URL may hold a password, so it isn't handed on.
    """
    config = settings.home / "config.toml"
    stored = str(read_toml(config).get("database_url", "")) if config.exists() else ""
    if stored.strip() != settings.database_url:
        raise Refused(f"{started_later} doesn't get ERSTWHILE_DATABASE_URL. Set `database_url` in {config} first.")


def user_name() -> str:
    """Return what the owner is called where they give no other name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "owner"


def default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("erstwhile", appauthor=False)
