"""The accounts' backups: they bring back users and tokens, and nothing that was taken away."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from erstwhile.app.accounts import backups
from erstwhile.app.accounts.restore import restore
from erstwhile.app.accounts.sessions import Sessions
from erstwhile.app.accounts.users import Accounts, withdraw
from erstwhile.clients.doctor.accounts import check_accounts
from erstwhile.model.errors import Unavailable
from erstwhile.server.oauth import tokens
from erstwhile.system.settings import load_settings
from tests import engines
from tests.driving import run, run_json
from tests.store.test_backups import configure

FIRST, SECOND = "a first long passphrase", "a second long passphrase"


def opened(**settings):
    return closing(Accounts(load_settings(**settings)))


def lose_home(home):
    settings = load_settings()
    shutil.rmtree(home)
    if settings.database_url:
        engines.sql(settings.database_url, "DROP SCHEMA erstwhile CASCADE")


def newest():
    return backups.list_backups(load_settings())[0]


@pytest.mark.slow
@pytest.mark.parametrize("copied_by_hand", [False, True])
@pytest.mark.parametrize("home_is_lost", [False, True])
def test_a_restore_brings_back_nothing_that_was_taken_away(home, tmp_path, home_is_lost, copied_by_hand):
    folder = f"'{tmp_path / 'safe'}'"
    configure(home, folder=folder, keep=20)
    with opened() as accounts:
        ana = accounts.add_user("ana", {"default": "owner", "team": "owner"}, passphrase=FIRST)
        ben = accounts.add_user("ben", {"default": "owner"})
        _, kept = accounts.create_token("laptop", {"default": "direct", "team": "direct"}, user=ana)
        bot, revoked = accounts.create_token("bot", {"default": "direct"})
        _, of_ben = accounts.create_token("desk", {"default": "direct"}, user=ben)
        app = accounts.create_consent(ana, "ana's app", {"default": "direct"}, client="App")
        session = Sessions(accounts).open("ana", FIRST, address="", mark="").secret
        backup = Path(shutil.copy(newest(), tmp_path / "mine.json")) if copied_by_hand else newest()

        accounts.revoke(bot.id)
        accounts.revoke(app.id)
        accounts.remove_user("ben")
        accounts.set_user("ana", spaces={"default": "inbox"}, passphrase=SECOND)
    withdraw(load_settings(), "team")
    if home_is_lost:
        lose_home(home)
        configure(home, folder=folder)
        assert "--restore" in next(check_accounts(load_settings())).mend

    restore(load_settings(), backup)

    with opened() as accounts:
        assert [user.name for user in accounts.users()] == ["ana"]
        assert accounts.user("ana").csrf and ana.csrf not in backup.read_text()
        assert accounts.grant_for(kept).spaces == {"default": "inbox"}
        assert [accounts.grant_for(revoked), accounts.grant_for(of_ben), accounts.grant(app.id)] == [None] * 3
        assert Sessions(accounts).user(session) is None
        assert Sessions(accounts).open("ana", FIRST, address="", mark="") is None
        assert Sessions(accounts).open("ana", SECOND, address="", mark="")
    assert next(check_accounts(load_settings())).status == "ok"


def test_a_backup_in_another_folder_has_no_signing_key_and_follows_revocations(home, tmp_path):
    with opened() as accounts:
        _, kept = accounts.create_token("laptop", {"default": "direct"})
        bot, revoked = accounts.create_token("bot", {"default": "direct"})
        with accounts.database.writing() as connection:
            tokens.rotate(connection)
    run("spaces", "create", "default")
    taken = run_json("backup", f"{tmp_path}/stick/")
    assert " KEY" not in Path(taken["accounts"]).read_text()
    run("tokens", "revoke", bot.id)
    lose_home(home)

    run("backup", "--restore", taken["backup"], "--yes")
    assert run_json("tokens", "list")["tokens"] == []
    assert run_json("backup", "--restore", taken["accounts"], "--yes")["tokens"] == 1

    with opened() as accounts:
        assert accounts.grant_for(kept) and not accounts.grant_for(revoked)


def test_accounts_that_were_begun_anew_keep_their_names_and_push_out_no_backup(home, tmp_path):
    configure(home, folder=(folder := f"'{tmp_path / 'safe'}'"), keep=1)
    with opened() as accounts:
        _, old = accounts.create_token(
            "laptop", {"default": "direct"}, user=accounts.add_user("ana", {"default": "owner"})
        )
        accounts.add_user("ben", {"default": "owner"})
    backup = newest()
    lose_home(home)
    configure(home, folder=folder, keep=1)
    with opened() as accounts:
        ana = accounts.add_user("ana", {"default": "inbox"})

        restored = restore(load_settings(), backup)

        assert (restored.users, restored.left_out) == (1, ["ana", "laptop"])
        assert accounts.user("ana") == ana and not accounts.grant_for(old)


@pytest.mark.sqlite
def test_a_damaged_list_of_accounts_is_set_aside():
    with opened() as accounts:
        _, secret = accounts.create_token("bot", {"default": "direct"})
    load_settings().accounts_file.write_bytes(b"Not a database." * 100)
    assert str(newest()) in next(check_accounts(load_settings())).mend

    assert restore(load_settings(), newest()).set_aside

    with opened() as accounts:
        assert accounts.grant_for(secret)


@pytest.mark.postgres
def test_accounts_move_to_postgresql_and_back_without_a_revoked_token(home):
    with opened(database_url="") as accounts:
        _, kept = accounts.create_token("laptop", {"default": "direct"})
        bot, revoked = accounts.create_token("bot", {"default": "direct"})
    with pytest.raises(Unavailable, match="still in"):
        opened()
    run("backup", "--restore", home / "accounts.db", "--yes")
    with opened() as accounts:
        assert accounts.grant_for(revoked)
        accounts.revoke(bot.id)

    with pytest.raises(Unavailable, match="older than"):
        opened(database_url="")
    restore(load_settings(database_url=""), newest())

    with opened(database_url="") as accounts:
        assert accounts.grant_for(kept) and not accounts.grant_for(revoked)
