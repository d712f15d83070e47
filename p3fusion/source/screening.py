"""The reasons for which a file is left out, by its name and by its content."""

import re
from functools import cache

from p3fusion.source.globs import Globs
from p3fusion.source.languages import language_of
from p3fusion.source.secrets import has_secret_name

_NAMES = {
    "lock file": """
        *.lock *.lockb *.lockfile *-lock.json *-lock.yaml *.lock.json *.lock.hcl npm-shrinkwrap.json
        go.sum go.work.sum package.resolved pylock.toml
    """,
    "minified": "*.min.js *.min.mjs *.min.css *-min.js",
    "generated": """
        *.js.map *.mjs.map *.css.map *.ts.map *.svg *.pb.go *.pb.cc *.pb.h *_pb2.py *_pb2.pyi
        *_pb2_grpc.py *.g.dart *.g.cs *.designer.cs *.generated.* *.pbxproj *.tsbuildinfo
    """,
    # Other binaries are found by their content. These are common, or can pass for text.
    "binary": """
        *.png *.jpg *.jpeg *.gif *.webp *.ico *.pdf *.zip *.gz *.xz *.jar *.whl *.woff *.woff2 *.ttf
        *.mp3 *.mp4 *.so *.dll *.dylib *.exe *.o *.a *.class *.pyc *.wasm .ds_store
    """,
}

_GENERATED = re.compile(
    r"^[ \t]*(?://|/?\*|#|--|<!--|;).*"
    r"(?:@generated\b|<auto-?generated|generated\b.*(?:\n.*)?\bdo not (?:edit|modify)"
    r"|\bdo not (?:edit|modify)\b.*generated)",
    re.IGNORECASE | re.MULTILINE,
)
# What may stand above a banner: comments, closed strings, and a document's declarations.
_PREAMBLE = re.compile(
    r"/\*.*?(?:\*/|\Z)|<!--.*?(?:-->|\Z)|(?:\{-|\(\*).*?(?:-\}|\*\)|\Z)|<\?php|<[?!][^>]*>"
    r"|(?://|#|--|;)[^\n]*|declare\(\w+=1\)|(\"\"\"|''').*?\1|\"[^\"\n]+\"|'[^'\n]+'",
    re.DOTALL,
)
_CODE = re.compile(r"[\"'`=({|]|<<|\bdefine |: >")
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')
_HEADER_SIZE = 1000
_TEMPLATES = (".tmpl", ".tpl", ".j2", ".jinja", ".erb", ".mustache", ".hbs", ".ejs", ".in")
_PROSE = (".md", ".markdown", ".mdx", ".rst", ".txt", ".ipynb")
_MINIFIABLE = (".js", ".mjs", ".cjs", ".css", ".json", ".html", ".xml")
_MINIFIED_LINE_SIZE = 1000
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")


def reason_by_name(path: str) -> str | None:
    """Why a file with this path is skipped, if it is."""
    if has_secret_name(path):
        return "secret"
    path = path.lower()
    return next((reason for reason, globs in _name_globs() if globs.verdict(path)), None)


def reason_by_content(path: str, text: str) -> str | None:
    """Why a text file with this content is skipped, if it is."""
    path, header = path.lower(), text[:_HEADER_SIZE]
    # In prose, the lines that look like comments are headings and bullets.
    if not path.endswith(_PROSE + _TEMPLATES) and _opens_with_banner(header):
        return "generated"
    # Qt's lupdate writes these, and they repeat every string of the program.
    if path.endswith(".ts") and language_of(path, header) == "xml":
        return "generated"
    if path.endswith(_MINIFIABLE) and _is_minified(text):
        # Long values make long lines too, but a minified file has them without its strings.
        is_laid_out = path.endswith(".json") and not _is_minified(_JSON_STRING.sub('""', text))
        return None if is_laid_out else "minified"
    return None


def is_binary(text: str) -> bool:
    """Whether decoded bytes hold a NUL, as git judges, or start with a tenth of other non-text."""
    start = text[:_HEADER_SIZE]
    return "\0" in text or 10 * len(_CONTROL.findall(start)) > len(start)


def _opens_with_banner(header: str) -> bool:
    """Whether a comment says so above all code. Further down it is what a generator writes."""
    banner = _GENERATED.search(header)
    return bool(banner and not _CODE.search(_PREAMBLE.sub("", header[: banner.start()])))


def _is_minified(text: str) -> bool:
    """Mostly long lines, full of syntax: one long string in written code is not enough."""
    long = "".join(line for line in text.split("\n") if len(line) > _MINIFIED_LINE_SIZE)
    return 2 * len(long) > len(text) and 100 * sum(map(long.count, ";:{}<(")) > len(long)


@cache
def _name_globs() -> list[tuple[str, Globs]]:
    return [(reason, Globs(patterns.split())) for reason, patterns in _NAMES.items()]
