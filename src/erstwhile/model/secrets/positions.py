"""Finds the credentials that only their position marks: in a command, an address, a header or a call."""

from collections.abc import Iterator
from typing import NamedTuple

from erstwhile.model.secrets.patterns import VALUE, Hit, letters_of, pattern_of, places, value_span
from erstwhile.model.secrets.values import Doubt, is_credential

_ARGUMENTS = r"(?:[^\n|;&]|\\\n){0,200}?\s"  # some more of the same command
_ARGUMENT = rf"(?![-<>|&\\])(?!\d{{1,5}}(?::\d+)?(?:/\w+)?(?:\s|\Z)){VALUE}"  # and no flag, redirection or port
_USER = r"""[\w.@+$\\{}-]{0,64}"""
_UNSPACED = r"""(?P<value>[^\s"'`]{1,256}(?<![.,;)]))"""


# A password that comes before what marks it: in Go's MySQL addresses, and in a line of `.pgpass`.
_BEFORE_HOST = r"""(?<![\w.-])[\w.-]{1,64}:([^\s"'`]{1,128})@(?:tcp|unix)\("""
_PGPASS = r"(?m)^[\w.*-]{1,128}:(?:[56]\d{3}|\*):(?:[a-z][\w-]{0,63}|\*):[a-z][\w.-]{0,63}:(\S{1,128})\r?$"


_COOKIES = r"""(?i)(?:cookie["']?:? ?|-b )["']?((?:[\w.-]{1,64}=[^\s;"']{0,4096}(?:; ?)?){1,40})"""
_SESSION_COOKIE = r"(?i)sess|sid\b|auth|token|jwt|login|remember"


_SECRET_DATA = r"kind: Secret\r?\n(?:(?!---|kind:).{0,200}\n){0,30}?[ \t]*(?:data|stringData):\r?\n((?:[ \t]+\S.*\n?)+)"


class Position(NamedTuple):
    """A place for a credential. `pattern` is tried wherever one of the lowercase `needles` starts.

    A needle of letters alone counts only if the text has it as a whole word, which is quicker to rule out.
    """

    kind: str
    doubt: Doubt
    needles: tuple[bytes, ...]
    pattern: str


_POSITIONS = (
    # Commands
    Position(
        "password",
        Doubt.NONE,
        (b"mysql", b"mysqldump", b"mysqladmin", b"mysqlsh", b"mariadb", b"7z ", b"unrar"),
        rf"[\w-]+(?= ){_ARGUMENTS}-p{_ARGUMENT}",
    ),
    Position(
        "password",
        Doubt.NONE,
        (b"login", b"mongo", b"mongosh", b"mongodump", b"mongorestore", b"sqlcmd", b"mosquitto", b"ipmitool"),
        rf"\b\w+(?= ){_ARGUMENTS}-[pP][ =]{_ARGUMENT}",
    ),
    Position("password", Doubt.NONE, (b"sshpass", b"zip"), rf"(?:sshpass -p ?|zip(?: -\w+){{0,3}} -P ){_ARGUMENT}"),
    Position("password", Doubt.NONE, (b"redis", b"valkey"), rf"\w+-cli{_ARGUMENTS}-a {_ARGUMENT}"),
    Position("password", Doubt.LITTLE, (b"redis", b"> auth "), rf"(?i){_ARGUMENTS}auth (?:[a-z]+ )?{_ARGUMENT}"),
    Position(
        "password",
        Doubt.NONE,
        (b"ldapsearch", b"ldapadd", b"ldapmodify", b"ldapwhoami", b"security"),
        rf"[\w-]+(?= ){_ARGUMENTS}-w {_ARGUMENT}",
    ),
    Position("password", Doubt.LITTLE, (b" -u", b" --user"), rf" -[-\w]+[ =]?\S{{0,64}} -[pP] ?{_ARGUMENT}"),
    Position(
        "password",
        Doubt.NONE,
        (b"curl", b"wget"),
        rf"""\w+(?= ){_ARGUMENTS}(?:-[a-zA-Z]{{0,4}}u ?|--(?:proxy-)?user[ =])["']?{_USER}:{_UNSPACED}""",
    ),
    Position(
        "password",
        Doubt.LITTLE,
        (b" -u", b" -a ", b" --user", b" --auth"),
        rf"""(?i) -[-\w]+[ =]["']?{_USER}(?!://)[:%]{_UNSPACED}""",
    ),
    Position("token", Doubt.MUCH, (b" -u",), r""" -u ["']?(?P<value>[\w-]{12,256}):["']?(?:\s|\Z)"""),
    Position(
        "password",
        Doubt.NONE,
        (b"htpasswd",),
        rf"htpasswd(?: -\w+){{0,3}} -\w*b\w*(?: -\w+){{0,3}}(?: \S{{1,128}}){{1,2}} {_ARGUMENT}(?=[ \t]*"
        rf"(?:[\n|>&`]|\Z))",
    ),
    Position(
        "password", Doubt.NONE, (b"rabbitmqctl",), rf"rabbitmqctl (?:add_user|change_password) \S{{1,64}} {_ARGUMENT}"
    ),
    Position("password", Doubt.NONE, (b"pass",), rf"(?<= )pass:{_UNSPACED}"),
    Position(
        "password",
        Doubt.NONE,
        (b"echo",),
        rf"""echo (?:-n )?["']?(?:\w+:)?{_UNSPACED}["']? ?\| ?(?:sudo -S|(?:sudo )?chpasswd|[^\n|]{{0,120}}"""
        rf"""(?:--password-stdin|--with-token|passwd --stdin|secret (?:create|put|set)))""",
    ),
    Position("password", Doubt.NONE, (b"convertto",), rf"(?i)ConvertTo-SecureString (?:-String )?{_ARGUMENT}"),
    Position("password", Doubt.NONE, (b"keygen",), rf"keygen(?= ){_ARGUMENTS}-N {_ARGUMENT}"),
    Position("password", Doubt.NONE, (b"openssl",), rf"openssl(?= ){_ARGUMENTS}-k {_ARGUMENT}"),
    Position("password", Doubt.LITTLE, (b"wpa", b"net"), rf"(?:wpa_passphrase|net user) \S{{1,64}} {_ARGUMENT}"),
    Position("password", Doubt.LITTLE, (b"bindpw", b"rootpw"), rf"(?:bind|root)pw[ \t]{{1,24}}{_ARGUMENT}"),
    Position(
        "token",
        Doubt.MUCH,
        (b"login", b"auth"),
        r"""(?:login[ =]|(?:login|auth)(?: [a-z]{2,12})? -[tk] )["']?(?P<value>\w{20,256})(?![\w./@-])""",
    ),
    # SQL and code
    Position(
        "secret",
        Doubt.SOME,
        (b"jwt", b"createhmac"),
        rf"""(?:jwt\.(?:sign|verify|encode|decode)|createHmac)\((?:\{{[^{{}}]{{0,200}}\}}|[\w."']{{1,64}}), ?"""
        rf"""(?=b?["']){VALUE}""",
    ),
    Position(
        "password", Doubt.NONE, (b"identified",), rf"""(?i)identified (?:with \w+ )?by (?:password )?(?=["']){VALUE}"""
    ),
    Position("password", Doubt.LITTLE, (b"identified",), rf"IDENTIFIED BY {_UNSPACED}"),
    Position(
        "password",
        Doubt.LITTLE,
        (b"auth(", b"credential(", b"auth", b"login", b"credentials", b"authenticate", b"signin", b"connect"),
        rf"""\w{{1,32}} ?[=:]? ?[(\[](?:["'][^"'\n]{{1,128}}["'], ?){{1,2}}(?=["']){VALUE}""",
    ),
    # Addresses
    Position(
        "Slack webhook",
        Doubt.NONE,
        (b"slack",),
        r"slack\.com/(?:services|workflows|triggers)/(?P<value>(?:\w{1,40}/){2,3}\w{16,})",
    ),
    Position(
        "Discord webhook",
        Doubt.NONE,
        (b"discord", b"discordapp"),
        r"discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/(?P<value>\d{1,24}/[\w-]{30,})",
    ),
    Position(
        "Teams webhook",
        Doubt.NONE,
        (b"office",),
        r"office\.com/webhook(?:b2)?/(?P<value>[\w@-]{36,80}/IncomingWebhook/[\w/-]{32,})",
    ),
    Position(
        "password",
        Doubt.NONE,
        (b"://",),
        r"""://[^\s:/?#"'<>\[\]]{0,128}:(?!\d{1,5}[/?#,])(?P<value>[^\s"'`\[\]]{1,256}?)@"""
        r"""(?=[\w\[$<{-][^\s@/]{0,256}(?:[\s/]|\Z))""",
    ),
    Position("token", Doubt.MUCH, (b"://",), r"://(?P<value>[\w-]{16,256})(?::x-oauth-basic|:)?@(?![\w.]*sentry)"),
    Position(
        "password",
        Doubt.NONE,
        (b"sqlplus", b"oracle"),
        r"(?:sqlplus (?:-\w+ )?|oracle:thin:)\w{1,64}/(?P<value>[^\s@]{1,128})@",
    ),
    Position(
        "URL credential",
        Doubt.SOME,
        (b"?", b"&"),
        r"(?i)[?&](?:amp;)?(?:[\w-]{0,24}[_-])?"
        r"(?:(?<!page_)(?<!next_)token|(?<=[?&;])key|sig|signature|auth|appid)=(?P<value>[\w%+/=.~-]{8,}(?<!\.))",
    ),
    # Headers
    Position("Basic credentials", Doubt.SOME, (b"basic",), r"(?i:basic) (?P<value>[A-Za-z0-9+/]{8,}+={0,2})(?![\w-])"),
    Position(
        "bearer token",
        Doubt.SOME,
        (b"bearer", b"authorization"),
        r"""(?i)(?:bearer|authorization[\\"'\]]{0,3} ?[:=,] ?[\\"']{0,2}[a-z-]{2,20}) {1,4}"""
        r"""(?P<value>[\w~+/-][\w.~+/|:-]{6,}[\w~+/=-]=*)""",
    ),
    Position(
        "bearer token",
        Doubt.SOME,
        (b"authorization",),
        r"""(?i)authorization[\\"'\]]{0,3} ?[:=,] ?[\\"']{0,2}"""
        r"""(?P<value>[\w~+/-][\w.~+/|:-]{6,}[\w~+/=-]=*+)(?![(\[])""",
    ),
    Position("cookie", Doubt.MUCH, (b"gitlab",), r"gitlab_session=(?P<value>\w{32})"),
    # Sentences
    Position("password", Doubt.SOME, (b"use", b"try"), rf"(?i)(?:use|try) {VALUE} to (?:log ?in|sign in|unlock)"),
    Position(
        "password",
        Doubt.LITTLE,
        (b"use", b"try"),
        rf"(?i)(?:use|try) {VALUE} (?:as|for) (?:\w+ ){{0,3}}password\b(?! \w+ing)",
    ),
    Position(
        "password", Doubt.SOME, (b"log", b"login", b"sign"), rf"(?i)(?:log ?in|sign in) (?:with|using) `?{_UNSPACED}"
    ),
    Position(
        "password",
        Doubt.LITTLE,
        (b"login", b"log", b"sign", b"creds", b"credentials", b"/p"),
        rf"(?i)(?:log ?in|sign in|creds|credentials|/p(?:ass|w)\w*)(?: for [\w.-]{{1,40}})?"
        rf"(?::| is| are| with| as):? `?[\w.@+-]{{1,64}}`?(?: / |:(?!//)|/(?=[^\s/]+(?:\s|\Z)))`?{_UNSPACED}",
    ),
)
_NEEDLES = frozenset(needle for position in _POSITIONS for needle in position.needles)
_WORDS = frozenset(needle for needle in _NEEDLES if needle.isalpha())
_SIGNS = _NEEDLES - _WORDS


def find_by_position(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the credentials at each of the known positions."""
    present = _WORDS.intersection(letters_of(folded).split()).union(filter(folded.__contains__, _SIGNS))
    for position in _POSITIONS:
        if present.isdisjoint(position.needles):
            continue
        done = 0
        for start, _ in sorted(places(folded, *present.intersection(position.needles))):
            match = pattern_of(position.pattern).match(text, start) if start >= done else None
            if match is None:
                continue
            first, last = value_span(match)
            done = last
            if is_credential(text[first:last], position.doubt):
                yield Hit(first, last, position.kind)


def find_in_connections(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the passwords in Go's MySQL addresses and in the lines of `.pgpass`."""
    for pattern, needles in ((_BEFORE_HOST, (b"@tcp(", b"@unix(")), (_PGPASS, (b"432:", b"433:", b":*:"))):
        if any(needle in folded for needle in needles):
            for match in pattern_of(pattern).finditer(text):
                if is_credential(match[1], Doubt.NONE):
                    yield Hit(*match.span(1), "password")


def find_cookies(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the values of session cookies, and any other cookie that a machine generated."""
    done = 0
    for start, _ in sorted(places(folded, b"cookie", b"-b ")):
        header = pattern_of(_COOKIES).match(text, start) if start >= done else None
        if header is None:
            continue
        done = header.end()
        for cookie in pattern_of(r"([\w.-]+)=([^\s;]*)").finditer(text, *header.span(1)):
            doubt = Doubt.SOME if pattern_of(_SESSION_COOKIE).search(cookie[1]) else Doubt.MUCH
            if is_credential(cookie[2], doubt):
                yield Hit(*cookie.span(2), "cookie")


def find_in_manifests(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the values of a Kubernetes Secret, whatever their names."""
    if b"kind: secret" in folded:
        for manifest in pattern_of(_SECRET_DATA).finditer(text):
            for entry in pattern_of(r""": ["']?([^\s"']+)""").finditer(text, *manifest.span(1)):
                if is_credential(entry[1], Doubt.SOME):
                    yield Hit(*entry.span(1), "secret")
