"""The languages, as data. What counts as a definition in each is in `queries/`."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Grammar:
    """How to parse one language."""

    module: str
    queries: tuple[str, ...]
    entry: str = "language"
    # Substitutions that hide from the parser what would derail it. They keep every line break.
    masks: tuple[tuple[bytes, bytes], ...] = ()
    # What must surround a method for it to parse outside its file.
    surround: tuple[str, str] = ("", "")


_IN_CLASS = ("class _ {\n", "\n}")
_C_MASKS = (
    (rb"(?m)^[A-Z][A-Z0-9]*_[A-Z0-9_]+$", b""),  # LIB_NAMESPACE_BEGIN
    (rb"\b(class|struct) [A-Z]+_[A-Z0-9_]+ (?=\w+(?: final)?\s{0,9}[:{])", rb"\1 "),  # LIB_EXPORT
)
# The grammar sees only tokens inside `some_macro! { ... }`, where crates keep whole definitions.
_RUST_MASKS = ((rb"(?m)^\w+! ?\{$", b"mod _ {"),)
# The scanner passes this character to isdigit(), which crashes on a large code point.
_BASH_MASKS = ((rb"(?<=[{.0-9])[\x80-\xff]+", b"_"),)
# These scanners overrun a buffer, on 500 levels of indentation and on long heredoc tags.
_PYTHON_MASKS = ((rb"(?m)^(?:[ \t]{200,}|(?: *+\t){25,})", b""),)
_RUBY_MASKS = ((rb"(?m)^(?=.{250}).*<<.*", b""),)
_TYPESCRIPT = ("ecmascript", "typescript")

GRAMMARS = {
    "bash": Grammar("tree_sitter_bash", ("bash",), masks=_BASH_MASKS),
    "c": Grammar("tree_sitter_c", ("c",), masks=_C_MASKS),
    "cpp": Grammar("tree_sitter_cpp", ("c", "cpp"), masks=_C_MASKS),
    "csharp": Grammar("tree_sitter_c_sharp", ("csharp",), surround=_IN_CLASS),
    "elixir": Grammar("tree_sitter_elixir", ("elixir",)),
    "go": Grammar("tree_sitter_go", ("go",)),
    "haskell": Grammar("tree_sitter_haskell", ("haskell",)),
    "java": Grammar("tree_sitter_java", ("java",), surround=_IN_CLASS),
    "javascript": Grammar(
        "tree_sitter_javascript", ("ecmascript", "javascript"), surround=_IN_CLASS
    ),
    "kotlin": Grammar("tree_sitter_kotlin", ("kotlin",)),
    "lua": Grammar("tree_sitter_lua", ("lua",)),
    "php": Grammar(
        "tree_sitter_php", ("php",), "language_php", surround=("<?php class _ {\n", "}")
    ),
    "python": Grammar("tree_sitter_python", ("python",), masks=_PYTHON_MASKS),
    "ruby": Grammar("tree_sitter_ruby", ("ruby",), masks=_RUBY_MASKS),
    "rust": Grammar("tree_sitter_rust", ("rust",), masks=_RUST_MASKS),
    "scala": Grammar("tree_sitter_scala", ("scala",)),
    "swift": Grammar("tree_sitter_swift", ("swift",), surround=_IN_CLASS),
    "tsx": Grammar("tree_sitter_typescript", _TYPESCRIPT, "language_tsx", surround=_IN_CLASS),
    "typescript": Grammar(
        "tree_sitter_typescript", _TYPESCRIPT, "language_typescript", surround=_IN_CLASS
    ),
    "zig": Grammar("tree_sitter_zig", ("zig",)),
}

# Each language's suffixes, whole file names and, after "!", its interpreters.
_MARKS = {
    "bash": ".sh .bash .zsh .ksh .bats .bashrc .bash_profile .zshrc !sh !bash !zsh !ksh !dash",
    "c": ".c .h",
    "cpp": ".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .ipp .inl .tpp .cu .cuh .ino",
    "csharp": ".cs .csx",
    "elixir": ".ex .exs !elixir",
    "go": ".go",
    "haskell": ".hs !runghc !runhaskell",
    "java": ".java",
    "javascript": ".js .jsx .mjs .cjs !node !nodejs",
    "kotlin": ".kt .kts",
    "lua": ".lua !lua !luajit",
    "php": ".php .phtml !php",
    "python": ".py .pyi .pyw !python !pypy !uv",
    "ruby": ".rb .rake .gemspec .ru rakefile gemfile !ruby",
    "rust": ".rs",
    "scala": ".scala .sc .sbt !scala",
    "swift": ".swift !swift",
    "tsx": ".tsx",
    "typescript": ".ts .mts .cts !deno !bun !tsx !ts-node",
    "zig": ".zig",
    "markdown": ".md .markdown .mdx",
    # These are cut by lines, and named so that a search can be limited to them.
    "clojure": ".clj .cljs .cljc",
    "cmake": ".cmake cmakelists.txt",
    "css": ".css .scss .sass .less",
    "dart": ".dart",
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
    "svelte": ".svelte",
    "terraform": ".tf",
    "toml": ".toml",
    "vue": ".vue",
    "xml": ".xml",
    "yaml": ".yml .yaml",
}
_LANGUAGES = {mark: language for language, marks in _MARKS.items() for mark in marks.split()}
_NICKNAMES = {"c#": "csharp", "golang": "go", "shell": "bash"}
_SHEBANG = re.compile(r"#! ?\S*/(?:env +(?:-\S+ +)*)?([A-Za-z-]+)")
_CPP_ONLY = re.compile(r"^[ \t]*(?:namespace\b.*\{|template ?<|class \w|public:)", re.MULTILINE)


def language_of(path: str, text: str) -> str:
    """The language of a file, by its name or else its shebang; "text" if neither tells."""
    name = PurePosixPath(path.lower())
    if name.suffix == ".h" and _CPP_ONLY.search(text):
        return "cpp"
    shebang = _SHEBANG.match(text)
    marks = (name.name, name.suffix, f"!{shebang[1].lower()}" if shebang else "")
    return next((_LANGUAGES[mark] for mark in marks if mark in _LANGUAGES), "text")


def languages_named(name: str) -> tuple[str, ...]:
    """What a user means by a language's name or suffix. TSX is TypeScript in another grammar."""
    name = name.lower().removeprefix(".")
    language = _NICKNAMES.get(name) or _LANGUAGES.get(f".{name}", name)
    return (language, "tsx") if language == "typescript" else (language,)
