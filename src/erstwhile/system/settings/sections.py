"""The tables of `config.toml`, and the checks of values that several settings take."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, IPvAnyNetwork, model_validator

from erstwhile.model.records import Mode
from erstwhile.system.embedders import DEFAULT_MODEL

_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")

_OPENAI = "https://api.openai.com/v1"
_USUAL = {
    "onnx": {"model": DEFAULT_MODEL},
    "openai": {"url": _OPENAI},
    "ollama": {"url": "http://127.0.0.1:11434"},
}
_OF_SERVICES = {"url", "dimensions", "batch_size", "timeout"}
_OF_ALL = {"provider", "model", "window", "query_prefix", "document_prefix", "unload_after"}
_OF_PROVIDER = {
    "onnx": {"file", "pooling"},
    "openai": {*_OF_SERVICES, "api_key_env"},
    "ollama": {*_OF_SERVICES, "api_key_env"},
    "bedrock": {*_OF_SERVICES, "region"},
}
_PRESETS = ("claude", "codex")


def space_name(name: str) -> str:
    """Return a space's name in lower case, so that it is the same file on every disk, or refuse an invalid one."""
    name = name.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,47}", name) or _WINDOWS_DEVICES.fullmatch(name):
        raise ValueError("a space's name is up to 48 letters, digits, - and _, such as work-notes")
    return name


def joined(value: Any) -> Any:
    """Join a list with commas, and leave any other value as it is."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def mode_name(value: Any) -> Any:
    """Return a mode in its usual spelling, and leave what is not text as it is."""
    return re.sub(r"read[_ ]?only", "read-only", value.strip().lower()) if isinstance(value, str) else value


def checked_grants(text: str) -> str:
    """Check a list of spaces such as "work, playbook:read-only", and return it in its usual spelling."""
    grants: dict[str, str] = {}
    for name, colon, mode in (grant.partition(":") for grant in text.split(",")):
        if colon and mode_name(mode) not in get_args(Mode):
            raise ValueError(f"after the colon comes a mode: {', '.join(get_args(Mode))}")
        if grants.setdefault(space_name(name), mode_name(mode)) != mode_name(mode):
            raise ValueError(f"{space_name(name)} is named twice, in different modes; keep one")
    return ",".join(f"{name}:{mode}" if mode else name for name, mode in grants.items())


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def web_address(url: str, example: str = "http://localhost:8080/v1") -> str:
    """Check an http or https address, and return it with no last slash. Errors don't repeat it: it may hold a key."""
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"[\s@?#\\]", url):
        raise ValueError(f"give an http or https address without a password or a query, such as {example}")
    return url.rstrip("/")


def names_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _command(given: Any) -> Any:
    if isinstance(given, str) and given not in _PRESETS:
        raise ValueError('give "claude", "codex", or a list of a program and its arguments, such as ["llm", "-m", "x"]')
    return [given] if isinstance(given, str) else given


def _variable(name: str) -> str:
    if name and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable in capitals, such as OPENAI_API_KEY, not the key")
    return name


def _inner_file(name: str) -> str:
    if not re.fullmatch(r"(\w[\w.-]*/)*\w[\w.-]*", name):
        raise ValueError("give a path inside the model, such as onnx/model.onnx")
    return name


class EmbedderSettings(BaseModel):
    """The table `[embedder]`. None means that the model or the service decides."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    provider: Annotated[Literal["onnx", "openai", "ollama", "bedrock"], BeforeValidator(lowered)] = "onnx"
    model: str = ""
    file: Annotated[str, AfterValidator(_inner_file)] = ""
    pooling: Annotated[Literal["mean", "cls", "max", "last"] | None, BeforeValidator(lowered)] = None
    window: int | None = Field(default=None, ge=32)
    query_prefix: str | None = None
    document_prefix: str | None = None
    url: Annotated[str, AfterValidator(web_address)] = ""
    api_key_env: Annotated[str, AfterValidator(_variable)] = ""
    region: str = ""
    dimensions: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=1, le=2048)
    timeout: float = Field(default=60, gt=0, le=3600)
    unload_after: float = Field(default=300, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _with_the_providers_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError('write it as a table: a line [embedder], then lines such as model = "..."')
        provider = str(lowered(given.get("provider", "onnx")))
        values = _USUAL.get(provider, {}) | given
        # OpenAI's key goes to no other address unless the owner names it.
        is_openai = provider == "openai" and str(values["url"]).startswith(_OPENAI)
        if is_openai:
            return {"api_key_env": "OPENAI_API_KEY"} | values
        return values

    @model_validator(mode="after")
    def _fits_the_provider(self) -> Self:
        foreign = sorted(self.model_fields_set - _OF_ALL - _OF_PROVIDER[self.provider])
        if foreign:
            raise ValueError(
                f"`{foreign[0]}` is no setting of the provider {self.provider}. Remove it, or set `provider`"
            )
        if not self.model.strip():
            raise ValueError(f"name the `model` that {self.provider} is to use")
        if self.provider == "onnx" and not self.is_folder and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.model):
            raise ValueError("`model` is a name on the hub (owner/name), or a folder's path that starts with /, ~ or .")
        return self

    @property
    def is_default(self) -> bool:
        changes = (self.file, self.pooling, self.window, self.query_prefix, self.document_prefix)
        return (self.provider, self.model) == ("onnx", DEFAULT_MODEL) and not any(changes)

    @property
    def is_folder(self) -> bool:
        return self.provider == "onnx" and (self.model.startswith((".", "~")) or Path(self.model).is_absolute())

    @property
    def is_loopback(self) -> bool:
        return names_loopback(self.url)


class DreamModelSettings(BaseModel):
    """The table `[dream.model]`: a chat endpoint, or a command. "claude" and "codex" stand for whole commands."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: Annotated[str, AfterValidator(web_address)] = ""
    command: Annotated[tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...], BeforeValidator(_command)] = ()
    model: str = Field(default="", pattern=r"^(\w[^\s\x00]*)?$")
    api_key_env: Annotated[str, AfterValidator(_variable)] = ""
    timeout: float = Field(default=300, gt=0, le=3600)

    @model_validator(mode="after")
    def _is_one_model(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError(
                'give either a `url`, such as "http://localhost:11434/v1", or a `command`, such as "claude"'
            )
        if self.url and not self.model:
            raise ValueError("name the `model` that the endpoint is to use")
        if self.command and (self.api_key_env or (self.model and not self.preset)):
            raise ValueError("a command takes no `api_key_env`, and one of your own no `model`. Remove it")
        return self

    @property
    def preset(self) -> str:
        return self.command[0] if len(self.command) == 1 and self.command[0] in _PRESETS else ""

    @property
    def key_variable(self) -> str:
        """The variable that holds the key. OpenAI's key goes to no other address unless the owner names it."""
        return self.api_key_env or ("OPENAI_API_KEY" if self.url.startswith(_OPENAI) else "")

    @property
    def is_loopback(self) -> bool:
        return names_loopback(self.url)


def _origin(url: str) -> str:
    """Return an origin as a browser spells it, since an `Origin` header and a token's audience are compared with it."""
    parts = urlsplit(web_address(url, "https://memory.example.com"))
    if parts.path not in ("", "/mcp") or not url.isascii():
        raise ValueError("give the server's address in ASCII and without a path, such as https://memory.example.com")
    if parts.scheme == "http" and not names_loopback(url):
        raise ValueError("beyond this machine, tokens travel only over https. Give the https address of your proxy")
    return f"{parts.scheme}://{parts.netloc.lower()}".removesuffix(":443" if parts.scheme == "https" else ":80")


def _secure(url: str) -> str:
    """Refuse plain http beyond this machine. The URL is kept as spelt: an issuer's last slash is part of its name."""
    if web_address(url, "https://login.example.com").startswith("http:") and not names_loopback(url):
        raise ValueError("give an https address")
    return url


class ProxySignInSettings(BaseModel):
    """The table `[http.sign_in]`: a proxy in front has signed the person in, and says so in a JWT."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    issuer: Annotated[str, AfterValidator(_secure)]
    audience: str = Field(min_length=1)
    jwks_url: Annotated[str, AfterValidator(_secure)] = ""
    header: str = Field(default="Cf-Access-Jwt-Assertion", pattern=r"^[A-Za-z0-9-]+$")
    claim: str = "email"


class HttpSettings(BaseModel):
    """The table `[http]`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: Annotated[str, AfterValidator(_origin)] = ""
    host: str = "127.0.0.1"
    port: int = Field(default=7342, ge=0, le=65_535)
    proxies: tuple[IPvAnyNetwork, ...] = (ipaddress.ip_network("127.0.0.1"), ipaddress.ip_network("::1"))
    max_request_mb: float = Field(default=16, gt=0, le=256)
    requests_per_minute: int = Field(default=600, ge=1)
    sign_in: ProxySignInSettings | None = None

    @property
    def max_bytes(self) -> int:
        return round(self.max_request_mb * 2**20)

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can reach the server, as far as its settings tell."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return names_loopback(f"http://{host}") and (not self.url or names_loopback(self.url))


class BackupSettings(BaseModel):
    """The table `[backup]`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    folder: str = Field(default="backups", pattern=r"^[^\x00]+$")
    keep: int = Field(default=7, ge=1)
    daily: bool = True


class ReflectSettings(BaseModel):
    """The table `[reflect]`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    suggest_after: int = Field(default=20, ge=0, le=100_000)
    query_log: bool = False
    query_days: int = Field(default=14, ge=1, le=90)


class TraceSettings(BaseModel):
    """The table `[traces]`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    enabled: bool = True
    keep: int = Field(default=50, ge=1, le=500)
    hours: float = Field(default=24, gt=0, le=720)
    text: bool = True


def _vault_folder(name: Any) -> Any:
    if name is False or name == "":
        return ""
    if not isinstance(name, str) or not all(
        re.fullmatch(r'[^\x00-\x1f\\:*?"<>|. ]([^\x00-\x1f\\:*?"<>|]*[^\x00-\x1f\\:*?"<>|. ])?', part)
        for part in name.removesuffix("/").split("/")
    ):
        raise ValueError('give the name of a folder inside the vault, such as "Erstwhile", or false for none')
    return name.removesuffix("/")


class VaultSettings(BaseModel):
    """The table `[vault]`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    path: str = Field(default="vault", pattern=r"^[^\x00]+$")
    folder: Annotated[str, BeforeValidator(_vault_folder)] = "Erstwhile"
    untrusted: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


DreamJob = Literal["extract", "supersede", "consolidate", "learn", "forget", "gaps"]


class DreamSettings(BaseModel):
    """The table `[dream]`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    jobs: tuple[DreamJob, ...] = get_args(DreamJob)
    direct: tuple[DreamJob, ...] = ()
    transcripts: tuple[Annotated[str, Field(pattern=r"^[^\x00]+$")], ...] | None = None  # None: the clients' own
    drop: str = Field(default="drop", pattern=r"^[^\x00]+$")
    max_calls: int = Field(default=40, ge=0)
    max_input_chars: int = Field(default=400_000, ge=0)
    max_proposals: int = Field(default=50, ge=0)
    keep_reports: int = Field(default=30, ge=1)
    model: DreamModelSettings | None = None


class Route(BaseModel):
    """One of the list `[[routes]]`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    folder: str = Field(default="", pattern=r"^[^\x00]*$")
    project: str = ""
    space: Annotated[str, AfterValidator(space_name)]

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.folder) == bool(self.project):
            raise ValueError("give a route either a `folder` or a `project`")
        return self
