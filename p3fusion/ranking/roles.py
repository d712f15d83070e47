"""Tells a project's own source from the files around it, and which of those a query wants."""

import re
from dataclasses import dataclass
from functools import lru_cache

from p3fusion.ranking.question import Question
from p3fusion.source import Definition


@dataclass(frozen=True)
class Role:
    """A kind of file that is not source.

    A query that only `mentions` the kind may want either ("test client"); one that `asks` for it
    wants that kind first ("tests for the client").
    """

    folders: re.Pattern[str]
    files: re.Pattern[str]
    mentions: re.Pattern[str]
    asks: re.Pattern[str]


def _role(*, folders: str, files: str, mentions: str, asks: str) -> Role:
    return Role(
        re.compile(rf"_*(?i:{folders})_*"),
        re.compile(rf"(?:{files})$"),
        re.compile(rf"\b(?:{mentions})\b", re.IGNORECASE),
        re.compile(rf"\b(?:{asks})\b", re.IGNORECASE),
    )


_TESTS = _role(
    folders=r"(?:[^/]+[._-])?tests?|specs?|test_?(?:data|suite)|fixtures?|mocks|e2e"
    r"|bench(?:es|marks?)?",
    files=r"^(?:test_[^/]+\.(?:py|rb|c|cc|cpp|lua|js|sh)|tests?\.\w+|conftest\.py)"
    r"|[._-](?:tests?|spec|unittest|bench|benchmark)\.\w+|[a-z0-9](?:Tests?|Spec)\.\w+|\.bats",
    mentions=r"test(?:s|ed|ing)?|specs?|fixtures?|mocks?|benchmarks?",
    # "How the runner skips tests" is a question about the runner.
    asks=r"tested|^(?!how).*\b(?:(?:unit|integration|regression) tests?|tests$"
    r"|(?:tests?|test cases?) (?:for|of|that|which|cover\w*|check\w*))"
    r"|^(?:tests|specs? for)|^(?:\S+ ){0,2}test$",
)
_EXAMPLES = _role(
    folders=r"examples?|samples?|demos?|tutorials?|docs_src",
    files=r"[._-]example\.\w+",
    mentions=r"examples?|samples?|demos?|tutorials?",
    asks=r"(?:examples?|demos?) (?:of|for|that|showing|using)|^examples?|examples?$",
)
_DOCS = _role(
    folders=r"docs?|documentation",
    files=r"\.(?:md|mdx|markdown|rst|adoc|txt)|^(?:[A-Z_-]{6,}|ChangeLog|NEWS)",
    mentions=r"docs?|documentation|readme|guide|changelog|licen[cs]e|contributing"
    r"|how (?:do|can|should) (?:i|we)",
    asks=r"(?:docs|documentation|guide) (?:for|of|on|about)|readme|changelog|docs$",
)
_DATA = _role(
    folders=r"\.github|\.circleci",
    files=r"\.(?:jsonc?|ya?ml|toml|xml|ini|cfg|csv|tsv|svg|po|snap|properties)",
    mentions=r"config|configuration|settings|dependenc(?:y|ies)|workflows?|ci|ya?ml|toml",
    asks=r"ci (?:workflow|job)s?",
)

# A path has the first role that fits it.
ROLES = (_TESTS, _EXAMPLES, _DOCS, _DATA)
TEST = ROLES.index(_TESTS)
NOT_CODE = ROLES.index(_DOCS), ROLES.index(_DATA)
SOURCE = len(ROLES)

# A request must outweigh the name, path and meaning of the source that the tests are about.
ASKED_FOR, NEUTRAL, MENTIONED, UNWANTED = 1.5, 0.0, -0.5, -1.0

# Below `src/main`, folders spell a package, and many a package is `com.example.demo`.
_PACKAGE = re.compile(r"\bsrc/main/.*/")


@lru_cache(maxsize=1 << 18)
def role_of(path: str) -> int:
    """A position in `ROLES`, or `SOURCE`."""
    *folders, name = (_PACKAGE.sub("", path) if "src/main/" in path else path).split("/")
    by_name = next((at for at, role in enumerate(ROLES) if role.files.search(name)), SOURCE)
    return min([by_name, *map(_role_of_folder, folders)])


@lru_cache(maxsize=1 << 14)
def _role_of_folder(name: str) -> int:
    return next((at for at, role in enumerate(ROLES) if role.folders.fullmatch(name)), SOURCE)


def is_test(definition: Definition) -> bool:
    """Whether it is a test, or lies in a module of tests, which Rust keeps in the source file."""
    return definition.kind == "test" or definition.symbol.partition(".")[0] == "tests"


def preferences(question: Question) -> list[float]:
    """How welcome each role is, and last source, which is always `NEUTRAL`."""
    if question.kind == "report":
        # "Tests for X fail" is about the source.
        return [*(UNWANTED for _ in ROLES), NEUTRAL]
    bare = " ".join(question.text.split()).rstrip("?.!")
    return [*(_preference(role, bare) for role in ROLES), NEUTRAL]


def _preference(role: Role, query: str) -> float:
    if role.asks.search(query):
        return ASKED_FOR
    return MENTIONED if role.mentions.search(query) else UNWANTED
