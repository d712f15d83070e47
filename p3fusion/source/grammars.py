"""How each language is parsed, as data. What counts as a definition in each is in `queries/`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

Mask = tuple[bytes, bytes | Callable[[re.Match[bytes]], bytes]]


@dataclass(frozen=True)
class Grammar:
    """How to parse one language."""

    module: str
    queries: tuple[str, ...] = ()
    entry: str = "language"
    # Substitutions that hide from the parser what would derail it. They keep every line break.
    masks: tuple[Mask, ...] = ()
    # What must surround a method for it to parse outside its file.
    surround: tuple[str, str] = ("", "")
    # Whether neighbours of one name are clauses of one function, and not overloads.
    has_clauses: bool = False


def _breaks(text: bytes) -> bytes:
    return b"\n" * text.count(b"\n")


def _without_macros(match: re.Match[bytes]) -> bytes:
    return match[1] + re.sub(rb".", b" ", match[0][len(match[1]) :])


def _only_script(match: re.Match[bytes]) -> bytes:
    """A script as it is. Each other block is an empty statement, above which a cut may fall."""
    if match["script"] is not None:
        return _breaks(match["tag"]) + match["script"] + b";"
    return b";" if re.match(rb"<[a-z]", match[0]) else _breaks(match[0])


_IN_CLASS = ("class _ {\n", "\n}")
_ARGUMENTS = rb"(?:\([^()\n]{0,99}\))?"
_CLASS_NAME = rb"(?=(?!final\b)\w+(?: final)?\s{0,9}(?::(?!:)|\{))"
_C_MASKS: tuple[Mask, ...] = (
    (rb"(?m)^[A-Z][A-Z0-9]*_[A-Z0-9_]+$", b""),  # LIB_NAMESPACE_BEGIN
    # Any word between `class` and its name is a macro. After `struct` it may be a variable's type.
    (rb"\b(class) (?:\w+" + _ARGUMENTS + rb"\s{1,9}){1,3}?" + _CLASS_NAME, _without_macros),
    (
        rb"\b(struct) (?:(?:[A-Z_][A-Z0-9_]+|\w*(?i:export|api))" + _ARGUMENTS + rb" ){1,3}?"
        + _CLASS_NAME,
        _without_macros,
    ),
    # An annotation between a function's parameters and its body: LOCKS_EXCLUDED(mutex).
    (
        rb"(\)(?: const)?(?: override)?)(?:(?: |\n {4,9})(?!TEST)[A-Z]+_[A-Z0-9_]+" + _ARGUMENTS
        + rb"){1,3}(?= \{)",
        _without_macros,
    ),
    (rb" [A-Z_]{0,20}GUARDED_BY" + _ARGUMENTS, b""),
    (rb"\((?:[A-Z_]{0,9}(?:API|CALL|CALLBACK)|PASCAL) ?(?=\* ?\w+\)\s{0,40}\()", b"("),
)  # fmt: skip
_OBJC_MASKS: tuple[Mask, ...] = (
    *_C_MASKS,
    (rb"(?m)^#(?:pragma|if|else|elif|endif).*", b""),
    (rb"typedef (?:NS|CF)_(?:\w+_)?(?:ENUM|OPTIONS)\([\w ]+, ?(\w+)\)", rb"enum \1"),
    (rb"\b(?:NS|API|UI|CF)_[A-Z_]+\b(?:\((?:[^()\n]|\([^()\n]*\)){0,200}+\))?", b""),
)
# The grammar sees only tokens inside `some_macro! { ... }`, where crates keep whole definitions.
_RUST_MASKS = ((rb"(?m)^\w+! ?\{$", b"mod _ {"),)
# The scanner passes this character to isdigit(), which crashes on a large code point.
_BASH_MASKS = ((rb"(?<=[{.0-9])[\x80-\xff]+", b"_"),)
# These scanners overrun a buffer, on 500 levels of indentation and on long heredoc tags.
_PYTHON_MASKS = ((rb"(?m)^(?:[ \t]{200,}|(?: *+\t){25,})", b""),)
_RUBY_MASKS = ((rb"(?m)^(?=.{250}).*<<.*", b""),)
# Helm and Jinja put these in YAML.
_YAML_MASKS = ((rb"(?m)^[ \t]*\{[{%].*[%}]\}[ \t]*$", b""), (rb"\{\{[^{}\n]*\}\}", b"x"))
_TYPESCRIPT = ("ecmascript", "typescript")


def _typescript(entry: str = "language_typescript", *masks: Mask) -> Grammar:
    surround = ("", "") if masks else _IN_CLASS
    return Grammar("tree_sitter_typescript", _TYPESCRIPT, entry, masks, surround, has_clauses=True)


def _component(opening: bytes = b"", closing: bytes = b"") -> Grammar:
    """The scripts of a single-file component, which may be in TypeScript or in its subset."""
    script = (
        rb"(?P<tag><script\b(?![^<>]{0,500}json)(?:\"[^\"\n]{0,200}\"|[^<>]){0,500}+(?<!/)>%b)"
        rb"(?P<script>(?s:.*?))(?:</script>%b|\Z)"
    ) % (opening, closing)
    markup = rb"|<!--(?s:.*?)(?:-->|\Z)|.(?:[^<\n]|<(?!script|!--))*+"
    return _typescript("language_typescript", (script + markup, _only_script))


GRAMMARS = {
    "astro": _component(rb"|\A\s*---", rb"|(?m:^---)"),
    "bash": Grammar("tree_sitter_bash", ("bash",), masks=_BASH_MASKS),
    "c": Grammar("tree_sitter_c", ("c",), masks=_C_MASKS),
    "cpp": Grammar("tree_sitter_cpp", ("c", "cpp"), masks=_C_MASKS),
    "csharp": Grammar("tree_sitter_c_sharp", ("csharp",), surround=_IN_CLASS),
    "dart": Grammar("tree_sitter_dart", ("dart",), surround=_IN_CLASS),
    "elixir": Grammar("tree_sitter_elixir", ("elixir",), has_clauses=True),
    "go": Grammar("tree_sitter_go", ("go",)),
    "haskell": Grammar("tree_sitter_haskell", ("haskell",), has_clauses=True),
    "java": Grammar("tree_sitter_java", ("java",), surround=_IN_CLASS),
    "javascript": Grammar(
        "tree_sitter_javascript", ("ecmascript", "javascript"), surround=_IN_CLASS
    ),
    "kotlin": Grammar("tree_sitter_kotlin", ("kotlin",)),
    "lua": Grammar("tree_sitter_lua", ("lua",)),
    "objc": Grammar(
        "tree_sitter_objc",
        ("c", "objc"),
        masks=_OBJC_MASKS,
        surround=("@implementation _\n", "@end"),
    ),
    "php": Grammar(
        "tree_sitter_php", ("php",), "language_php", surround=("<?php class _ {\n", "}")
    ),
    "python": Grammar("tree_sitter_python", ("python",), masks=_PYTHON_MASKS),
    "ruby": Grammar("tree_sitter_ruby", ("ruby",), masks=_RUBY_MASKS),
    "rust": Grammar("tree_sitter_rust", ("rust",), masks=_RUST_MASKS),
    "scala": Grammar("tree_sitter_scala", ("scala",)),
    "svelte": _component(),
    "swift": Grammar("tree_sitter_swift", ("swift",), surround=_IN_CLASS),
    "terraform": Grammar("tree_sitter_hcl", ("terraform",)),
    "tsx": _typescript("language_tsx"),
    "typescript": _typescript(),
    "vue": _component(),
    "zig": Grammar("tree_sitter_zig", ("zig",)),
}
# These are parsed for their keys alone, and cut by lines.
DATA_GRAMMARS = {
    "json": Grammar("tree_sitter_json"),
    "toml": Grammar("tree_sitter_toml"),
    "yaml": Grammar("tree_sitter_yaml", masks=_YAML_MASKS),
}
