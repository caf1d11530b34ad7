"""Every fake secret is assembled at run time, so that no scanner mistakes this file for a leak."""

from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erstwhile.model.secrets import Scrubbed, scrub, scrub_value

pytestmark = pytest.mark.no_space


def jumble(length: int, alphabet: str = "aB3dE7gH9kMn2pQ5rS8tUv4wXy6Z") -> str:
    return (alphabet * length)[:length]


def hexes(length: int) -> str:
    return jumble(length, "9f3c07be41da6")


def armour(edge: str, label: str = "RSA PRIVATE KEY") -> str:
    return "-" * 5 + f"{edge} {label}" + "-" * 5


GITHUB = "ghp" + "_" + jumble(36)
PASSWORD = "Tr0ub" + "4dor&3"
WEAK = "hunter" + "2"
WORD = "sword" + "fish"
VISA = "4" + "1" * 15
SEED = ["gravity", "machine", "north", "sort", "system", "female"]
SEED += ["filter", "attitude", "volume", "fold", "club", "stay"]
BODY = [jumble(64), jumble(64), "Qw=="]

SHAPES = [
    ("OpenAI key", "sk" + "-" + jumble(48)),
    ("OpenAI key", "sk" + "-proj-" + jumble(40) + "_-" + jumble(40)),
    ("Anthropic key", "sk" + "-ant-api03-" + jumble(95)),
    ("AWS access key id", "AK" + "IA" + jumble(16).upper()),
    *[("GitHub token", f"gh{letter}_" + jumble(36)) for letter in "pousr"],
    ("GitHub token", "github" + "_pat_" + jumble(22) + "_" + jumble(59)),
    ("GitLab token", "gl" + "pat-" + jumble(20)),
    ("Slack token", "xox" + "b-1234567890-" + jumble(24)),
    ("Google key", "AI" + "za" + jumble(35)),
    ("Stripe key", "sk" + "_live_" + jumble(24)),
    ("Hugging Face token", "hf" + "_" + jumble(34)),
    ("npm token", "npm" + "_" + jumble(36)),
    ("PyPI token", "pypi" + "-AgE" + jumble(70)),
    ("SendGrid key", "SG" + "." + jumble(22) + "." + jumble(43)),
    ("Twilio key", "SK" + hexes(32)),
    ("Telegram bot token", "123456789" + ":AA" + jumble(33)),
    ("Discord token", "M" + jumble(25) + "." + jumble(6) + "." + jumble(38)),
    ("JWT", ".".join(["ey" + "J" + jumble(17), "ey" + "J" + jumble(40), jumble(43)])),
    ("Bedrock key", "AB" + "SK" + jumble(120) + "=="),
    ("GitHub token", "ghs" + "_12345_" + ".".join(["ey" + "J" + jumble(17), jumble(40), jumble(43)])),
    ("Doppler token", "dp" + ".st.prod." + jumble(43)),
    ("Stripe key", "rk" + "_prod_" + jumble(24)),
    ("wallet key", "5" + "H" + jumble(49)),
    ("wallet key", "K" + "x" + jumble(50)),
    ("private key", "\n".join([armour("BEGIN"), *BODY, armour("END")])),
    ("private key", "\\n".join([armour("BEGIN"), *BODY, armour("END")])),
    ("private key", " ".join([armour("BEGIN"), *BODY, armour("END")])),
    ("private key", "\r\n".join([armour("BEGIN", "OPENSSH PRIVATE KEY"), *BODY[:2]])),
    (
        "private key",
        "\n".join([armour("BEGIN", "PGP PRIVATE KEY BLOCK"), "Version: 2", "", *BODY, "=aB3d", armour("END")]),
    ),
    ("card number", VISA),
    ("card number", " ".join(["4111", *["1111"] * 3])),
    ("card number", "-".join(["5555"] * 3 + ["4444"])),
    ("card number", " ".join(["3782", "822463", "10005"])),
]

IN_CONTEXT = [
    ("PASSWORD=§", WORD, "password"),
    ("export DB_PASSWORD=§ && run", PASSWORD, "password"),
    ("export X_SECRET=§", jumble(20), "secret"),
    ("mysql --password=§ shop", WORD, "password"),
    ("login --password § now", WEAK, "password"),
    ("db:\n  password: §\n  port: 5432", WORD, "password"),
    ("**Password:** §", WEAK, "password"),
    ('{"api_key": "§", "n": 1}', hexes(32), "API key"),
    ('{\\"password\\": \\"§\\"}', WEAK, "password"),
    ("connect(password='§')", "purple monkey " + "dishwasher", "password"),
    ("app.config['SECRET_KEY'] = '§'", hexes(24), "secret"),
    ('password: str = "§"', WEAK, "password"),
    ("the db password is §.", PASSWORD, "password"),
    ("İ said the password for the staging db is §, ok?", WEAK, "password"),
    ("My API key is §", jumble(32), "API key"),
    ("TOKEN=§ next", jumble(900), "token"),
    ("aws_secret_access_key = §", jumble(20) + "/" + jumble(19), "AWS secret key"),
    ("AccountName=shop;AccountKey=§;EndpointSuffix=core.windows.net", jumble(86) + "==", "Azure key"),
    ("Server=db;Pwd=§;Database=shop", WORD, "password"),
    ("postgres://ana:§@db.test:5432/shop", "p@" + WEAK, "password"),
    ("redis://:§@cache.test", WORD, "password"),
    ("https://maps.test/v1?q=porto&key=§&z=3", jumble(24), "URL credential"),
    ("https://blob.test/a?sv=2024&sig=§", jumble(30) + "%3D", "URL credential"),
    ("https://hooks.slack.com/services/§", "T01AB/B02CD/" + jumble(24), "Slack webhook"),
    ("https://discord.com/api/webhooks/§", "12345/" + jumble(68), "Discord webhook"),
    ("https://api.telegram.org/bot§/getMe", "123456789" + ":AA" + jumble(33), "Telegram bot token"),
    ("curl -H 'Authorization: Bearer §'", jumble(30), "bearer token"),
    ("Authorization: Basic §", "YW5h" + "OnNlc2FtZQ==", "Basic credentials"),
    ("GITHUB_TOKEN=§", GITHUB, "GitHub token"),
    ("first\\n§", GITHUB, "GitHub token"),
    ("Pay with § 12/28", VISA, "card number"),
    ("My seed: §.", " ".join(SEED), "seed phrase"),
    ("My seed: §.", ", ".join(SEED).title(), "seed phrase"),
    ("My seed: §.", " ".join(["abandon"] * 11 + ["about"]), "seed phrase"),
    ("Backup:\n§", "\n".join(SEED + SEED[::-1]), "seed phrase"),
    ("Seed words\n1. §", "\n".join(f"{n}. {word}" for n, word in enumerate(SEED, start=1))[3:], "seed phrase"),
]

X = "k9xQ2m" + "Vp7Lw4Zr8t"
MARKED = [
    ("MAILGUN=§ # api key", hexes(32)),
    ('const k = "§"; // stripe secret (live)', jumble(32)),
    ("db: §  # password for staging\r\nport: 5432", PASSWORD),
    ("A=1\n# Mailgun API key\nexport MAILGUN=§\nB=2", hexes(32)),
    ("bindpw §", PASSWORD),
    ("wandb login §", hexes(40)),
    ("doctl auth init -t §", hexes(64)),
    ("jwt.sign({ id: 1, role }, '§')", jumble(32)),
    *[(f"{name}=§", X) for name in ("POSTGRES_PASS", "DB_PASSWORD_PROD", "SENDGRID_KEY", "GITHUB_PAT", "DB_PW")],
    *[(f"{name}=§", X) for name in ("OPENAI_API_KEY_2", "AWS_BEARER_TOKEN_BEDROCK", "//npm.test/:_auth")],
    ('DB_PASSWORD="§"', "(" + X),
    ("DB_PASSWORD=§", "k9;xQ2=" + X),
    ("JWT_SECRET=§", "purple-monkey" + "-42"),
    ("${DB_PASSWORD:-§}", WEAK),
    ("mysql -u root -p§ shop", WORD),
    ("docker login -u ana -p § registry.test", WORD),
    ("echo § | docker login -u ana --password-stdin", X),
    ("sshpass -p '§' ssh host", WORD),
    ("redis-cli -h cache -a § ping", WEAK),
    ("curl -s -u ana:§ https://api.test", WORD),
    ("htpasswd -bc users ana §", WEAK),
    ("keytool -list -storepass § -v", WEAK),
    ("aws configure set aws_secret_access_key §", X),
    ("gh secret set NPM_TOKEN --body §", X),
    ("ENV DB_PASSWORD §", WORD),
    ("requirepass §", WORD),
    ("CREATE ROLE app LOGIN PASSWORD '§';", WORD),
    ("CREATE USER app IDENTIFIED BY '§';", WORD),
    ("Cookie: theme=dark; sessionid=§", X),
    ("Authorization: §", X),
    ("X-Api-Key: §", X),
    ("- name: DB_PASSWORD\n  value: §\n", WORD),
    ('{"name": "API_TOKEN", "value": "§"}', X),
    ('variable "db_password" {\n  type = string\n  default = "§"\n}', WEAK),
    ("kind: Secret\nmetadata:\n  name: db-v2\ndata:\n  login: §\n", "aHVudG" + "VyMjAyNA=="),
    ("client-key-data: §", jumble(80)),
    ('{"auths": {"hub.test": {"auth": "§"}}}', "YW5hOnNl" + "c2FtZTEyMw=="),
    ("machine api.test login ana password §", WORD),
    ("db.test:5432:shop:ana:§", WORD),
    ("<password>§</password>", WORD),
    ('<add key="ClearTextPassword" value="§" />', WORD),
    ("postgres://ana:§@db.test/shop", "ab/" + X),
    ("https://§@git.test/shop.git", X),
    ("ana:§@tcp(db:3306)/shop", WORD),
    ("define('DB_PASSWORD', '§');", WORD),
    ('os.getenv("API_TOKEN", "§")', X),
    ("requests.get(url, auth=('ana', '§'))", WEAK),
    ("| DB password | § |", WEAK),
    ("| User | Password |\n|---|---|\n| ana | § |", WEAK),
    ("user,password,role\nana,§,admin", WEAK),
    ("Password:\n§", WEAK),
    ("here's my api key §", X),
    ("use § to log in", X),
    ("Use § as the password.", WEAK),
    ("Sign in with §.", PASSWORD),
    ("I made a new token for the deploy bot, it's §.", X),
    ("§ is the staging API key", hexes(32)),
    ("Credentials: ana / §", WEAK),
    ("The wifi password is §", "sun" + "shine"),
    ("I changed the password to §.", WEAK),
    ("My card PIN is §.", "48" + "21"),
    ("[redacted: AWS access key id],§", jumble(20) + "/" + jumble(19)),
    ("Decode § first", b64encode(GITHUB.encode()).decode()),
    ("§", " ".join(["zoo"] * 11 + ["wrong"])),
]

HARMLESS = [
    f"COMMIT={hexes(40)} # adds the api key",
    f"ACCOUNT={hexes(32)} # public key",
    "REGION=eu-west-1 # holds the secret",
    "# api key\nvalue = settings.mailgun2",
    f"Fixed the login in {hexes(40)}",
    "We moved the API key to 1Password.",
    "We moved the password to vault-prod-2, and the password manager is 1Password.",
    "existingSecret: postgres-v2",
    "The k8s secret: db-credentials-v2 holds the login.",
    "The design token is blue-500. Design token: color-primary-500. The token is spacing-2xl.",
    "https://jira.test/browse?key=PROJ-12345",
    "Commands: add, remove, update, list, search, build, run, test, clean, install, start, check",
    "add remove update list search build run test clean install start check",
    f"Fixed the token refresh in {hexes(40)}.",
    f"The login failed for request {jumble(24)}, customer cus_{jumble(14)}.",
    "--- PASS: TestE2E_AutoCommitStrategy (12.40s)",
    "Pass `agent.Name()` to it, and pass utf8mb4 as the charset.",
    "docker run -u 1000:1000 -p 8080:80 mysql && mkdir -p build2 && mysql -u root -p shop",
    "PASSWORD_MIN_LENGTH=12 TOKEN_URL=https://auth.test/v2 DB_PASSWORD_FILE=/run/secrets/db1",
    "The password is incorrect. The password is case-sensitive. If the password is short, say so.",
    "The password is hashed with Argon2id, and we use the --password option.",
    "Use OAuth2 to log in, or sign in with Auth0, ana@mail.test or user2024.",
    "The client secret is client-secret-prod-2, and the API key is read-only-v2. SSH_KEY=id_ed25519",
    f"The login bug is in https://docs.test/d/{jumble(44)}/edit",
    'const apiKey = config.apiKey2 ?? "";',
    "Basic authentication/authorization needs no OAuth2 client.",
    "",
    f"commit {hexes(40)}, sha256:{hexes(64)}",
    "123e4567-e89b-12d3-a456-426614174000 01ARZ3NDEKTSV4RRFFQ69G5FAV",
    f"toolu_01{jumble(22)} msg_01{jumble(22)}",
    "at 1718000000123 or 1718000000123456, version 10.4.2-rc1",
    "/home/ana/projects/task-management-dashboard/src/sk-learn-pipeline-for-text-classification/main.py",
    f"0.{VISA} and order_id: {VISA} and {VISA[:-1]}2",
    *[f"PASSWORD={value}" for value in ("<your-key>", "$VAR", "${VAR}", "****", "xxx", "[redacted]", "changeme")],
    'api_key = os.environ["API_KEY"]',
    "apiKey: process.env.API_KEY_2,",
    'password = request.form["password"]',
    "User(password=hashed_password, token=token2)",
    "def login(token: str, password: str, max_tokens=4096):",
    "password: string;",
    "def sign(private_key: Ed25519PrivateKey):",
    f'publicKeyToken="{hexes(16)}"',
    '{"password": "Password is required"}',
    "the password is stored in Vault",
    "The password is bcrypt-hashed, and the token is base64-encoded.",
    "Session tokens expire after 30 minutes",
    "token: expired",
    "PWD=/home/ana/Work2",
    "OPENAI_API_KEY=sk-" + "x" * 40,
    "postgres://user:password@localhost:5432/shop",
    "http://localhost:8000/users/ana@mail.test?key=title",
    f"https://api.test/items?page_token={jumble(24)}",
    f"cache_key = '{hexes(32)}'",
    "Authorization: Bearer <token>, or Bearer authentication",
    f"The file starts with {armour('BEGIN')} and is kept offline.",
    "\n".join([armour("BEGIN", "PUBLIC KEY"), *BODY]),
    "you can also use this simple method when you want more control over what they will build",
    "very " * 20,
    " ".join(SEED[:11]),
]


@pytest.mark.parametrize(("kind", "secret"), SHAPES, ids=[kind for kind, _ in SHAPES])
def test_a_known_shape_needs_no_label(kind: str, secret: str) -> None:
    assert scrub(f"Try {secret}, then tell me.") == Scrubbed(f"Try [redacted: {kind}], then tell me.", (kind,))


@pytest.mark.parametrize(("around", "secret", "kind"), IN_CONTEXT, ids=[row[0] for row in IN_CONTEXT])
def test_only_the_secret_is_removed(around: str, secret: str, kind: str) -> None:
    assert scrub(around.replace("§", secret)) == Scrubbed(around.replace("§", f"[redacted: {kind}]"), (kind,))


@pytest.mark.parametrize(("around", "secret"), MARKED, ids=[row[0] for row in MARKED])
def test_a_word_flag_or_position_marks_a_secret(around: str, secret: str) -> None:
    scrubbed = scrub(around.replace("§", secret))

    assert scrubbed.found
    assert scrubbed.text == around.replace("§", f"[redacted: {scrubbed.found[0]}]")


@pytest.mark.parametrize("text", HARMLESS, ids=range(len(HARMLESS)))
def test_harmless_text_is_spared(text: str) -> None:
    assert scrub(text) == Scrubbed(text, ())


def test_each_redaction_is_reported() -> None:
    assert scrub(f"{GITHUB} password={WEAK} {GITHUB}").found == ("GitHub token", "password", "GitHub token")


def test_a_value_is_scrubbed_at_every_depth_and_left_unchanged() -> None:
    value = {"db": [{"password": WEAK, "port": 5432}], "headers": {"Authorization": "Token " + hexes(40)}}

    clean, found = scrub_value(value)

    assert clean == {
        "db": [{"password": "[redacted: password]", "port": 5432}],
        "headers": {"Authorization": "Token [redacted: bearer token]"},
    }
    assert found == ("password", "bearer token")
    assert value["db"] == [{"password": WEAK, "port": 5432}]
    assert scrub_value(clean) == (clean, ())


def test_redacted_keys_keep_their_entries_apart() -> None:
    clean, found = scrub_value({GITHUB: 1, GITHUB + "a": 2})

    assert list(clean.values()) == [1, 2]
    assert found == ("GitHub token",) * 2


def test_a_secret_sounding_key_does_not_condemn_a_description() -> None:
    value = {"password": "stored in Vault", "token": "expired", "max_tokens": 4096, "secret": True, "api_key": None}

    assert scrub_value(value) == (value, ())


FRAGMENTS = [*(secret for _, secret in SHAPES), *(row[0].split("§")[0] for row in IN_CONTEXT), WEAK, " ".join(SEED)]


@settings(deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(" \n\"'=:@[]") | st.text(max_size=3), max_size=8))
def test_scrubbing_twice_finds_nothing_more(parts: list[str]) -> None:
    once = scrub("".join(parts))

    assert scrub(once.text) == Scrubbed(once.text, ())


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["password=", "-----BEGIN", "a", "4", "eyJ", "eyJ-", "://a:", "?key=", "zoo ", "sk-"])
def test_long_repeats_finish(unit: str) -> None:
    assert scrub(scrub(unit * (100_000 // len(unit))).text).found == ()


@pytest.mark.parametrize("id", ["c7z0kd6ps9pw", "j96pw9g9qknk", "e4aazs126pw2", "a1pwd3k7m2x9", "r4key7h2m9x1"])
def test_an_id_that_spells_a_telling_word_by_chance_marks_nothing(id):
    for text in (f"duplicate_claims:{id}:b0pr4pvep2cy:3da1f8", f"{id}: b0pr4pvep2cy", f"{id} is b0pr4pvep2cy"):
        assert scrub(text).found == ()
