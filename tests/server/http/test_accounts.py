import os
import sys
import unicodedata
from contextlib import closing

import pytest

from erstwhile.app.accounts import users as accounts_module
from erstwhile.app.accounts.passphrases import hash_passphrase, matches
from erstwhile.app.accounts.users import Accounts, User, narrowed
from erstwhile.model.errors import Refused
from erstwhile.model.secrets import scrub
from erstwhile.model.time.dates import DAY
from erstwhile.system.settings import load_settings
from tests.driving import COMMAND, bytes_of, run, run_json

PASSPHRASE = "crème brûlée à minuit"


@pytest.fixture
def accounts(home):
    with closing(Accounts(load_settings())) as opened:
        yield opened


def refusal(*arguments, **options):
    done = run(*arguments, check=False, **options)
    assert done.returncode == 1, done.stdout
    return done.stderr


@pytest.mark.slow
def test_the_first_user_owns_the_default_space_and_each_later_one_their_own(accounts):
    assert run_json("users", "add", "Ana", input=f"{PASSPHRASE}\r\n")["spaces"] == {"default": "owner"}
    ben = run_json("users", "add", "ben.k", "--email", "Ben@Example.com", input="")
    assert (ben["spaces"], ben["created_spaces"], ben["has_passphrase"]) == ({"ben-k": "owner"}, ["ben-k"], False)
    assert "Created the space team" in run("users", "set", "ben.k", "--space", "team:inbox").stdout
    assert "--space team" in refusal("users", "add", "team", "--no-passphrase")

    assert [(user["name"], user["spaces"], user.get("email")) for user in run_json("users", "list")["users"]] == [
        ("ana", {"default": "owner"}, None),
        ("ben.k", {"ben-k": "owner", "team": "inbox"}, "ben@example.com"),
    ]
    assert matches(unicodedata.normalize("NFD", PASSPHRASE), accounts.user("ana").passphrase_hash)


@pytest.mark.sqlite
def test_bad_input_is_named_and_leaves_nothing_behind(accounts):
    ana = accounts.add_user("ana", {"team": "inbox"}, email="ana@example.com")
    for arguments, typed, said in [
        ("users add ben", "", "No passphrase"),
        ("users add ben", "too short", "15 to 1,024"),
        ("users add ben --email ANA@example.com", "", "has that email"),
        ("users add ben --space new:admin", PASSPHRASE, "owner, direct, inbox"),
        ("users set ana --remove-space typo", "", "doesn't have it"),
        ("tokens create bot --user ana --space team:direct", "", "role inbox"),
        ("tokens create bot --user ana --space new", "", "no role"),
        ("tokens create bot --space new --expires 2020", "", "expired already"),
        ("tokens revoke nothing", "", "tokens list"),
    ]:
        assert said in refusal(*arguments.split(), input=typed), arguments
    assert (accounts.users(), accounts.grants(), run_json("spaces", "list")["spaces"]) == ([ana], [], [])


@pytest.mark.sqlite
@pytest.mark.skipif(sys.platform == "win32", reason="Needs a pseudo-terminal, and file modes.")
def test_a_passphrase_is_typed_unseen_and_no_file_holds_a_secret(home):
    import pty
    import subprocess

    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([*COMMAND, "users", "add", "ana"], start_new_session=True, **streams) as adding:
        screen = b""
        for awaited in (b"or more): ", b"Once more: ", b"Added"):
            while awaited not in screen:
                screen += os.read(keyboard, 1024)
            os.write(keyboard, f"{PASSPHRASE}\n".encode() * (awaited != b"Added"))
    os.close(keyboard)
    os.close(terminal)
    token = run_json("tokens", "create", "bot")["token"]

    kept = b"".join(bytes_of(path) for path in home.rglob("*") if path.is_file())
    assert adding.returncode == 0 and b"scrypt$32768$8$3$" in kept
    assert b"minuit" not in screen + kept and token[5:].encode() not in kept
    assert (home / "accounts.db").stat().st_mode & 0o777 == 0o600
    assert token not in scrub(f"Connect with {token}.").text


def test_a_token_has_its_users_present_rights_and_ends_with_them(accounts):
    ana = accounts.add_user("ana", {"ana": "owner", "team": "direct"})
    token = run_json("tokens", "create", "laptop", "--user", "ana", "--device")["token"]
    consent = accounts.create_consent(ana, "ana/app", {"team": "direct"}, client="App")
    grant = accounts.grant_for(token)
    assert (grant.actor, grant.is_device) == ("laptop", True)
    assert list(grant.spaces.items()) == [("ana", "direct"), ("team", "direct")]

    run("users", "set", "ana", "--space", "team:inbox", "--remove-space", "ana")
    assert accounts.grant(consent.id).spaces == {"team": "inbox"}
    assert accounts.grant_for(token) is None  # or what was meant for her own space would land in the team's
    run("users", "set", "ana", "--space", "ana", "--space", "team:inbox")
    assert list(accounts.user("ana").spaces) == ["ana", "team"]
    assert accounts.grant_for(token).spaces == {"ana": "direct", "team": "inbox"}
    listed = run_json("tokens", "list")["tokens"]
    assert [(one["kind"], one["user"], "used_at" in one) for one in listed] == [
        ("device", "ana", True),
        ("oauth", "ana", True),
    ]

    run("tokens", "revoke", consent.id)
    assert accounts.grant(consent.id) is None
    run("users", "remove", "ana", "--yes")
    assert accounts.add_user("ana", {"team": "owner"}).id != ana.id
    assert accounts.grant_for(token) is None


def test_a_token_expires_and_checking_it_seldom_writes(accounts, monkeypatch):
    start = accounts_module.now()
    issued, token = accounts.create_token("bot", {"team": "inbox"}, expires_at=start + DAY)
    assert accounts.grant_for(token).id == issued.id
    monkeypatch.delattr(type(accounts.database), "writing")

    assert accounts.grant_for(token).spaces == {"team": "inbox"}
    assert not any(map(accounts.grant_for, (token[:-1], "erst_\x00\ud800", issued.id, "")))
    assert accounts.grant("\x00") is accounts.user("\x00") is accounts.user_with_email("") is None
    monkeypatch.setattr(accounts_module, "now", lambda: start + DAY)
    assert accounts.grant_for(token) is accounts.grant(issued.id) is None


def test_a_deleted_space_is_nobodys(accounts):
    both = run_json("tokens", "create", "bot", "--space", "team", "--space", "old")["token"]
    _, only = accounts.create_token("other", {"old": "direct", "team": "direct"})
    accounts.add_user("ana", {"old": "owner", "team": "inbox"})

    run("spaces", "delete", "old", "--yes")

    assert (accounts.grant_for(both).spaces, accounts.grant_for(only)) == ({"team": "direct"}, None)
    assert accounts.user("ana").spaces == {"team": "inbox"}


@pytest.mark.sqlite
def test_two_people_never_act_under_one_name(accounts):
    team = {"team": "direct"}
    ana, ben = accounts.add_user("ana", team), accounts.add_user("ben", team)
    for actor in ("Build Bot", "Build Bot", "ana"):
        accounts.create_token(actor, team, user=ana)

    for actor, user in [("build-bot", ben), ("build_bot", None), ("ANA", ben), ("ben", None)]:
        with pytest.raises(Refused, match="is taken by the user"):
            accounts.create_token(actor, team, user=user)
    with pytest.raises(Refused, match="is taken by the user ana"):
        accounts.add_user("build-bot", team)


@pytest.mark.no_space
@pytest.mark.parametrize(
    ("role", "given"),
    [
        ("owner", "direct inbox journal read-only"),
        ("direct", "direct inbox journal read-only"),
        ("inbox", "inbox inbox read-only read-only"),
        ("journal", "journal read-only journal read-only"),
        ("read-only", "read-only read-only read-only read-only"),
    ],
)
def test_nobody_hands_on_more_than_their_role(role, given):
    user = User("id", "ana", {"team": role})
    wanted = [{"other": "direct", "team": mode} for mode in ("direct", "inbox", "journal", "read-only")]
    assert [narrowed(user, one) for one in wanted] == [{"team": mode} for mode in given.split()]


@pytest.mark.no_space
def test_a_passphrase_that_no_browser_could_send_is_refused():
    for passphrase in (" " * 20, "x" * 1025, "one two\tthree four five", "one two three f\udcfcnf"):
        with pytest.raises(Refused):
            hash_passphrase(passphrase)
