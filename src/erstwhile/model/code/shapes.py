"""What one word is, by its shape alone: a path, an identifier, a flag, or an ordinary word."""
# ruff: noqa: SIM905

import re

from erstwhile.model.code.anchors import CodeName

LONGEST_NAME = 260

_EXTENSIONS = frozenset(
    """adoc asm astro bash bat bazel bzl c cabal cc cfg cjs clj cljs cmake cmd conf cpp cr cs csproj css csv cts cu cxx
    dart ejs el elm env erb erl ex exs f90 feature fish fs gemspec gif go gql gradle graphql groovy h hbs hcl hh hpp hrl
    hs htm html ico ini ipynb j2 java jinja jl jpg js json json5 jsonc jsonl jsx kt kts less lisp lock lua m md mdc mdx
    mjs mk ml mli mm mod mts nim nix php pl plist pm png prisma properties proto ps1 py pyi pyx r rake rb rs rst sass
    sbt scala scm scss sh sln sol sql sum svelte svg swift tex tf tfvars tmpl toml tpl ts tsv tsx txt vb vim vue xaml
    xml yaml yml zig zsh""".split()
)
_BARE_FILES = frozenset(
    """Makefile Dockerfile Containerfile Gemfile Rakefile Procfile Justfile justfile Jenkinsfile Vagrantfile Pipfile
    Brewfile Caddyfile Podfile CODEOWNERS""".split()
)
_FOLDERS = frozenset("src lib cmd pkg internal bin scripts apps packages crates docs tests".split())
_PRODUCTS = frozenset(
    """github gitlab bitbucket javascript typescript coffeescript powershell youtube linkedin paypal iphone ipad icloud
    imac ebay iterm itunes macbook wordpress whatsapp tiktok chatgpt deepseek openrouter opencode openapi openssl
    openssh opentelemetry opensearch openid oauth graphql grpc trpc fastapi pytorch tensorflow numpy scipy pypi pypy
    cpython ipython pycharm intellij jetbrains vscode xcode webstorm webkit websocket websockets webassembly webpack
    jquery eslint devops circleci cloudflare cloudfront cloudwatch bigquery clickhouse sqlite sqlalchemy rabbitmq
    posthog pagerduty hubspot datadog digitalocean hashicorp langchain huggingface goreleaser freebsd openbsd netbsd
    latex wifi phd nuget cmake swiftui onedrive sharepoint powerpoint playstation airpods stackoverflow dotnet
    camelcase pascalcase snake_case kebab-case x86_64 node.js next.js nuxt.js vue.js react.js three.js d3.js
    express.js chart.js nest.js ember.js angular.js backbone.js alpine.js p5.js llama.cpp""".split()
)
_KEYWORDS = frozenset(
    """true false null nil none undefined self this super string int bool float void any error err func def class
    return const let var import async await else for while main master head origin yes todo the and not""".split()
)

_PRODUCT_LIKE = re.compile(r"[A-Za-z][a-z]+(?:SQL|DB|JS|OS|AI|MQ|CSS)|iOS|Ma?c[A-Z][a-z]+|[a-zA-Z][a-z]?[A-Z][a-z]?")
_ACRONYM = re.compile(r"[A-Z0-9]+(?:s|es|ed|ing|v\d+)?")
_HUMP = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_SPECIAL = re.compile(r"__[a-z]{2,}__")
_RANDOM = re.compile(r"\d[A-Za-z]+\d+[A-Za-z]+\d|^[0-9a-f]{7,}$")
_KEBAB = re.compile(r"[A-Za-z][A-Za-z0-9_]*(?:[-:][A-Za-z0-9_]+)+[?!]?")
_FLAG = re.compile(r"--[a-z][a-z0-9_-]+")
_QUALIFIER = re.compile(r"::|->|[.#\\]")
_PLACE_IN_FILE = re.compile(r":L?\d+(?:[-:–]L?\d+)*$|#[\w-]*$")
_PATH = re.compile(r"(?:[A-Za-z]:)?[\w@~+./\[\]() -]+")
_HOST = re.compile(r"(?:[\w-]+\.)+(?:com|org|net|io|dev|ai|app|edu|gov|co|in|me|de|uk)(?:[/:]|$)|localhost\b|www\.")
_DOTFILE = re.compile(r"\.(?:env(?:\.\w+)?|[a-z]+(?:rc|ignore|config|attributes|modules|rules)|[a-z]+-versions?)")


def names_of_word(word: str, start: int, *, is_code: bool) -> list[CodeName]:
    """The names in one word. `is_code` says that the text marks it as code, so that a plain word counts too."""
    if len(word) > LONGEST_NAME or _HOST.match(word):
        return []
    if word.startswith("--"):
        flag = _FLAG.match(word)
        return [CodeName(kind="command", text=flag[0], start=start)] if flag else []
    if not is_code and word.lower() in _PRODUCTS:
        return []
    path = as_path(word, is_code=is_code)
    if path:
        return [CodeName(kind="path", text=path, start=start)]
    member = _member_of_file(word, start)
    if member:
        return member
    if "/" in word:
        return _alternatives(word, start)
    if is_code and "::" not in word and _KEBAB.fullmatch(word):
        return [CodeName(kind="literal", text=word, start=start)]
    return _identifiers(word, start, is_code=is_code)


def as_path(word: str, *, is_code: bool) -> str:
    """The path that a word names, with forward slashes and no line number, or nothing if it names none."""
    if len(word) > LONGEST_NAME:
        return ""
    path = _PLACE_IN_FILE.sub("", word).replace("\\", "/").removeprefix("@")
    if not _PATH.fullmatch(path) or "..." in path or "//" in path:
        return ""
    parts = path.split("/")
    if len(parts) == 1:
        return path if _is_file_name(path) else ""
    if not any(character.isalpha() for character in path):
        return ""
    if any(_is_file_name(part) and not part.startswith(".") for part in parts[:-1]):
        return ""  # "AGENTS.md/CLAUDE.md" is one or the other
    if _is_file_name(parts[-1]) or _is_folder(parts, is_code=is_code and "\\" not in word):
        return path.removeprefix("./").rstrip("/")
    return ""


def is_distinctive(word: str) -> bool:
    """Whether a word can only be an identifier: `parse_time`, `parseTime` or `MAX_RETRIES`, and not "GitHub"."""
    if len(word) < 4 or word.lower() in _PRODUCTS or _RANDOM.search(word):
        return False
    if "_" in word.strip("_") or _SPECIAL.fullmatch(word):
        return True
    return bool(_HUMP.search(word)) and not _ACRONYM.fullmatch(word) and not _PRODUCT_LIKE.fullmatch(word)


def _is_file_name(name: str) -> bool:
    if name in _BARE_FILES or _DOTFILE.fullmatch(name):
        return True
    stem, _, extension = name.rpartition(".")
    if not stem or stem.startswith(("-", "_test")) or name in ("process.env", "a.m", "p.m"):
        return False
    return extension in _EXTENSIONS or extension == "R"


def _is_folder(parts: list[str], *, is_code: bool) -> bool:
    """Whether words between slashes are a folder, and not "and/or" or a `/command`."""
    if parts[0] == "":
        return len(parts) > 2
    if "." in parts[-1].lstrip(".") and not is_code:
        return False
    return is_code or parts[-1] == "" or parts[0] in _FOLDERS or parts[0].startswith(".") or parts[0].endswith(":")


def _member_of_file(word: str, start: int) -> list[CodeName]:
    """The file and the name in `tests/test_x.py::test_name` or `main.go:run`."""
    file, _, member = word.partition(":")
    path = as_path(file, is_code=False) if member else ""
    if not path:
        return []
    names = [CodeName(kind="path", text=path, start=start)]
    last = member.rpartition(":")[2]
    if _IDENTIFIER.fullmatch(last):
        names.append(CodeName(kind="identifier", text=last, start=start + len(word) - len(last), path=path))
    return names


def _alternatives(word: str, start: int) -> list[CodeName]:
    """The names in "readFile/writeFile"."""
    names = []
    for part in word.split("/"):
        names += names_of_word(part, start, is_code=False)
        start += len(part) + 1
    return names


def _identifiers(word: str, start: int, *, is_code: bool) -> list[CodeName]:
    """The parts of a name that may be qualified. Each has the part before it as its owner."""
    bare = word.lstrip("$@:.*&%").rstrip("%?!")
    parts = _QUALIFIER.split(bare)
    if not all(_IDENTIFIER.fullmatch(part) for part in parts):
        return []
    is_code = is_code or "::" in word or (word.startswith("$") and bare.isupper())
    names = []
    owner = ""
    offset = 0
    for number, part in enumerate(parts, 1):
        offset = word.index(part, offset)
        is_member = bool(owner) and part.istitle() and owner.islower() and len(owner) > 2
        is_marked = number == len(parts) and (is_code or is_member)
        if is_distinctive(part) or (is_marked and _may_be_identifier(part)):
            names.append(CodeName(kind="identifier", text=part, start=start + offset, owner=owner))
        owner = part
        offset += len(part)
    return names


def _may_be_identifier(word: str) -> bool:
    may_be_type = word.istitle() and word not in ("True", "False", "None", "Self", "String", "Error", "Any")
    return len(word) > 2 and (may_be_type or word.lower() not in _KEYWORDS) and not _RANDOM.search(word)
