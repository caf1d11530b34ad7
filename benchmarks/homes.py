"""Homes to measure in. With ERSTWHILE_DATABASE_URL set, each has a new database on that server."""

import atexit
import json
import os
import secrets
import shutil
import tomllib
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

_made: dict[Path, str] = {}


@cache
def _server() -> str:
    """Taken out of the environment, where it would beat each home's own setting."""
    atexit.register(_drop_unowned)
    return os.environ.pop("ERSTWHILE_DATABASE_URL", "")


def furnished(folder: str | Path, like: Path | None = None) -> Path:
    """A home that is in use stays as it is. A new one is empty, or a copy of another."""
    home, server = Path(folder), _server()
    if home.is_dir() and any(home.iterdir()):
        if bool(_database_of(home)) != bool(server):
            raise SystemExit(f"{home} was made for the other engine. Give another --home.")
        return home
    if like:
        shutil.copytree(like, home, dirs_exist_ok=True)
    if server:
        _made[home] = name = f"erstwhile_benchmark_{secrets.token_hex(6)}"
        _run(f"CREATE DATABASE {name}" + (f" TEMPLATE {_database_of(like)}" if like else ""))
        home.mkdir(parents=True, exist_ok=True)
        (config := home / "config.toml").touch(0o600)
        url = urlsplit(server)._replace(path=f"/{name}").geturl()
        config.write_text(f"database_url = {json.dumps(url)}\n", encoding="utf-8")
    return home


def move(home: Path, target: Path) -> None:
    home.rename(target)
    if home in _made:
        _made[target] = _made.pop(home)


def _database_of(home: Path) -> str:
    config = home / "config.toml"
    settings = tomllib.loads(config.read_text(encoding="utf-8")) if config.exists() else {}
    return urlsplit(settings.get("database_url", "")).path.removeprefix("/")


def _run(statement: str) -> None:
    import psycopg

    with psycopg.connect(_server(), autocommit=True) as connection:
        connection.execute(statement)


def _drop_unowned() -> None:
    """A home that is kept keeps its database."""
    for home in [home for home in _made if not home.exists()]:
        _run(f"DROP DATABASE {_made.pop(home)} WITH (FORCE)")
