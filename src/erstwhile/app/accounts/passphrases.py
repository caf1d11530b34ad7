"""How secrets are stored: slowly hashed if a person chose them, and quickly if they are random."""

import hashlib
import hmac
import secrets
import unicodedata

from erstwhile.model.errors import Refused

SHORTEST = 15
LONGEST = 1024

# scrypt's N, r and p: of the settings that OWASP counts as equal, the one that takes 32 MiB.
_COST = (2**15, 8, 3)


def digest(secret: str) -> str:
    """Return the quick hash under which a random secret is stored."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def hash_passphrase(passphrase: str) -> str:
    """Return a passphrase's salted hash, or refuse a passphrase that is too short, too long or unprintable."""
    if len(passphrase) > LONGEST or len(_normalised(passphrase).strip()) < SHORTEST:
        raise Refused(f"A passphrase has {SHORTEST} to {LONGEST:,} characters. Four or five unrelated words will do.")
    if not _normalised(passphrase).replace("\u200c", "").replace("\u200d", "").isprintable():
        raise Refused("That passphrase has a control character, or bytes that are not UTF-8. No browser could send it.")
    salt = secrets.token_bytes(16)
    return "$".join(("scrypt", *map(str, _COST), salt.hex(), _stretched(passphrase, salt, *_COST)))


def matches(passphrase: str, hashed: str) -> bool:
    """Tell whether a passphrase has this hash.

    It takes as long where there is no hash, so that the time doesn't tell who has an account.
    """
    if hashed:
        _, *cost, salt, expected = hashed.split("$")
    else:
        cost = [str(number) for number in _COST]
        salt = "00" * 16
        expected = ""
    found = _stretched(passphrase[: LONGEST + 1], bytes.fromhex(salt), *map(int, cost))
    return hmac.compare_digest(found, expected)


def _normalised(passphrase: str) -> str:
    """Return the passphrase in one Unicode form, since keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFKC", passphrase)


def _stretched(passphrase: str, salt: bytes, n: int, r: int, p: int) -> str:
    typed = _normalised(passphrase).encode(errors="surrogatepass")
    return hashlib.scrypt(typed, salt=salt, n=n, r=r, p=p, maxmem=256 * n * r, dklen=32).hex()
