"""How secrets are stored: slowly hashed if a person chose them, and quickly if they are random."""

import hashlib
import hmac
import secrets
import unicodedata

from erstwhile.model.errors import Refused

SHORTEST, LONGEST = 15, 1024

# scrypt's N, r and p: of the settings that OWASP counts as equal, the one that takes 32 MiB.
_COST = (2**15, 8, 3)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def hash_passphrase(passphrase: str) -> str:
    if len(passphrase) > LONGEST or len(_normalised(passphrase).strip()) < SHORTEST:
        raise Refused(f"A passphrase has {SHORTEST} to {LONGEST:,} characters. Four or five unrelated words will do.")
    if not _normalised(passphrase).replace("\u200c", "").replace("\u200d", "").isprintable():
        raise Refused("That passphrase has a control character, or bytes that are not UTF-8. No browser could send it.")
    salt = secrets.token_bytes(16)
    return "$".join(("scrypt", *map(str, _COST), salt.hex(), _stretched(passphrase, salt, *_COST)))


def matches(passphrase: str, hashed: str) -> bool:
    """Takes as long where there is no hash, so that the time doesn't tell who has an account."""
    _, *cost, salt, expected = hashed.split("$") if hashed else ("", *map(str, _COST), "00" * 16, "")
    found = _stretched(passphrase[: LONGEST + 1], bytes.fromhex(salt), *map(int, cost))
    return hmac.compare_digest(found, expected)


def _normalised(passphrase: str) -> str:
    """Keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFKC", passphrase)


def _stretched(passphrase: str, salt: bytes, n: int, r: int, p: int) -> str:
    typed = _normalised(passphrase).encode(errors="surrogatepass")
    return hashlib.scrypt(typed, salt=salt, n=n, r=r, p=p, maxmem=256 * n * r, dklen=32).hex()
