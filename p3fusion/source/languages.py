"""Telling a file's language."""

import re
from pathlib import PurePosixPath

# Each language's suffixes, whole file names and, after "!", its interpreters.
_MARKS = {
    "astro": ".astro",
    "bash": ".sh .bash .zsh .ksh .bats .bashrc .bash_profile .zshrc !sh !bash !zsh !ksh !dash",
    "c": ".c .h",
    "cpp": ".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .ipp .inl .tpp .cu .cuh .ino",
    "csharp": ".cs .csx",
    "dart": ".dart",
    "elixir": ".ex .exs !elixir",
    "go": ".go",
    "haskell": ".hs !runghc !runhaskell",
    "java": ".java",
    "javascript": ".js .jsx .mjs .cjs !node !nodejs",
    "kotlin": ".kt .kts",
    "lua": ".lua !lua !luajit",
    "objc": ".mm",
    "php": ".php .phtml !php",
    "python": ".py .pyi .pyw !python !pypy !uv",
    "ruby": ".rb .rake .gemspec .ru rakefile gemfile !ruby",
    "rust": ".rs",
    "scala": ".scala .sc .sbt !scala",
    "svelte": ".svelte",
    "swift": ".swift !swift",
    "terraform": ".tf .hcl .tofu",
    "tsx": ".tsx",
    "typescript": ".ts .mts .cts !deno !bun !tsx !ts-node",
    "vue": ".vue",
    "zig": ".zig",
    "markdown": ".md .markdown .mdx",
    # These are cut by lines, and named so that a search can be limited to them.
    "clojure": ".clj .cljs .cljc",
    "cmake": ".cmake cmakelists.txt",
    "css": ".css .scss .sass .less",
    "dockerfile": "dockerfile containerfile",
    "erlang": ".erl .hrl",
    "html": ".html .htm",
    "json": ".json .jsonc",
    "julia": ".jl !julia",
    "make": ".mk makefile gnumakefile",
    "ocaml": ".ml .mli",
    "perl": ".pl .pm !perl",
    "powershell": ".ps1 .psm1 !pwsh",
    "protobuf": ".proto",
    "r": ".r !rscript",
    "rst": ".rst",
    "sql": ".sql",
    "toml": ".toml",
    "xml": ".xml",
    "yaml": ".yml .yaml",
}
_LANGUAGES = {mark: language for language, marks in _MARKS.items() for mark in marks.split()}
_NICKNAMES = {"c#": "csharp", "golang": "go", "objective-c": "objc", "shell": "bash"}
_SHEBANG = re.compile(r"#! ?\S*/(?:env +(?:-\S+ +)*)?([A-Za-z-]+)")
_CPP_LINE = re.compile(r"^[ \t]*(?:namespace\b.*\{|template ?<|class \w|public:)", re.MULTILINE)
_C_PROSE = re.compile(r'//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?')
_CPP_CODE = re.compile(
    r"#[ \t]*include <[a-z_]+>|::(?<=\w::)[\w~]|\) const\s{0,9}(?:[{;]|override)"
    r"|&(?<=\w&) \w+[,)]"
    r"|\n[ \t]*+(?:(?:using )?namespace \w|using \w+ =|enum class |virtual \w"
    r"|(?:private|protected):|struct (?:\w+ ){0,2}\w+ ?:\s"
    r"|struct \w+\s{0,9}\{[^{}]{0,2000}\)\s{0,9}\{)"
)
# MATLAB and Mathematica use `.m` too.
_OBJC_MARKS = {
    ".h": re.compile(r"\n[ \t]*+@(?:interface|protocol) \w|\A@(?:interface|protocol) "),
    ".m": re.compile(r"(?m)^[ \t]*+(?:#import|#include|@import|@interface|@implementation)\b"),
}
# Qt's translations and Tiled's tile sets have TypeScript's suffixes.
_XML = re.compile(r"\s*(?:<\?xml|<!DOCTYPE TS|<TS\b)")


def language_of(path: str, text: str) -> str:
    """The language of a file, by its name or else its shebang; "text" if neither tells."""
    name = PurePosixPath(path.lower())
    if name.suffix in _OBJC_MARKS and _OBJC_MARKS[name.suffix].search(text):
        return "objc"
    if name.suffix == ".h" and _is_cpp(text):
        return "cpp"
    if name.suffix in (".ts", ".tsx") and _XML.match(text):
        return "xml"
    shebang = _SHEBANG.match(text)
    marks = (name.name, name.suffix, f"!{shebang[1].lower()}" if shebang else "")
    return next((_LANGUAGES[mark] for mark in marks if mark in _LANGUAGES), "text")


def _is_cpp(header: str) -> bool:
    return bool(_CPP_LINE.search(header) or _CPP_CODE.search(_C_PROSE.sub(" ", header)))


def languages_named(name: str) -> tuple[str, ...]:
    """What a user means by a language's name or suffix. TSX is TypeScript in another grammar."""
    name = name.lower().removeprefix(".")
    language = _NICKNAMES.get(name) or _LANGUAGES.get(f".{name}", name)
    return (language, "tsx") if language == "typescript" else (language,)
