"""The versions of dependencies and tools, as a sentence states them and as a manifest pins them."""

import posixpath
import re
from collections.abc import Iterator

from erstwhile.model.code.anchors import CodeName

_SUFFIX = " version"  # of the owner of such a value, as in "react version"
_MANIFESTS = re.compile(
    r"(requirements|constraints).*\.txt|pyproject\.toml|setup\.(py|cfg)|go\.mod|Cargo\.toml|Gemfile|.*\.gemspec"
    r"|(package|composer)\.json|pom\.xml|build\.gradle(\.kts)?|mix\.exs|pubspec\.yaml|\.?mise\.toml|\.tool-versions"
    r"|(Docker|Container)file.*|(docker-)?compose.*\.ya?ml"
)
_CUE = re.compile(
    r"\b(?:us(?:es?|ing)|pin(?:s|ned)?|requires?|needs?|depends?|version|runs?|built|builds?|are on)\b", re.I
)
_PAST = re.compile(r"\b(?:was|were|had|used|until|before|if|when|not|since)\b", re.I)
_STATED = re.compile(
    r"""(?<![\w./@-])
    (?!(?i:version|pinned|is|to|at|from|the|and|or|on|in|of|for|about|us(?:es?|ing)|requires?|needs?)\ )
    (?P<package>@?[A-Za-z][\w./-]{1,80})`?
    (?:\ version)?(?:\ is)?(?:\ pinned)?(?:\ (?:to|at))?(?:\ version)?(?:\ `?|==|>=|@|:)[v^~]?
    (?P<version>\d{1,4}(?:\.\d{1,4}){1,2}|(?<=[v@^:])\d{1,3}|(?<=version\ )\d{1,3})
    (?![\w%+]|\.\w|\ (?:or|and\ (?:up|later)|[kMG]i?B|seconds?|ms)\b)""",
    re.VERBOSE,
)
_PINNED = r"""(?:\[[\w,-]+\])?(?:/v\d+)?["']?
    (?:[ \t]*[:,=]?[ \t]*(?:\{[ ]*version[ ]*=[ ]*)?["']?[ ]*[=~^>]{0,2}[ ]*v? | </artifactId>\s*<version>)
    (?P<version>\d+(?:\.\d+)*)"""


def versions_in(sentence: str, start: int) -> list[CodeName]:
    """Return the versions that a sentence says are in use: "we use react 18.2", "httpx is pinned to 0.27.0"."""
    if not _CUE.search(sentence) or _PAST.search(sentence):
        return []
    return [
        CodeName(
            kind="value",
            text=found["version"],
            start=start + found.start("version"),
            owner=found["package"].lower() + _SUFFIX,
        )
        for found in _STATED.finditer(sentence)
    ]


def package_of(owner: str) -> str:
    """Return the package whose version a value is, or nothing if it is another kind of value."""
    return owner.removesuffix(_SUFFIX) if owner.endswith(_SUFFIX) else ""


def is_manifest(path: str) -> bool:
    return bool(_MANIFESTS.fullmatch(posixpath.basename(path)))


def pins_of(package: str, code: str) -> Iterator[re.Match[str]]:
    """Yield the places at which a manifest gives a package a `version`."""
    return re.finditer(
        rf"(?:(?<![\w.@-])|(?<=requires-)){re.escape(package)}(?![\w-]){_PINNED}", code, re.VERBOSE | re.I
    )
