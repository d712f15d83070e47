"""What a file of SQL creates, in any dialect.

Not by tree-sitter-sql, which loses the statements that follow one in a dialect that it lacks.
"""

import re

from p3fusion.source.definitions import Definition
from p3fusion.source.lines import Lines

_NAME = r"(?:[\w$#]+|\"[^\"\n]+\"|`[^`\n]+`|\[[^\]\n]+\])"
_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL
_CREATE = re.compile(
    rf"{_COMMENT}|(?:^|(?<=;))[ \t]*+(?:re)?create(?: +(?!as\b)[^\s(;]++){{0,8}}?\s+"
    r"(?:(?P<type>table|view|type|domain|package)|(?P<function>function|proc(?:edure)?|trigger)"
    r"|(?P<value>index|sequence|policy))(?:\s+(?:if not exists|concurrently|body))*+"
    rf"\s+(?!on\b)(?P<name>{_NAME}(?:\.{_NAME}){{0,3}})",
    _FLAGS,
)
_TOKEN = re.compile(
    rf"{_COMMENT}|'[^']*+'"
    r"|(?P<quoted_body>\bas\s++(?:'[^']*+'|(?P<tag>\$\w*\$).*?(?:(?P=tag)|\Z)))"
    r"|(?P<opens>\b(?:begin(?!\s+tran)|case)\b)|(?P<body>\b(?:as|is)\b)"
    r"|(?P<closes>\bend\b(?![ \t]+(?:if|loop|while|repeat|for)\b)(?:[ \t]+case)?)"
    r"|(?P<ends>;)|(?P<next>^(?:(?:go|/)[ \t]*$|(?:create|delimiter)\b))",
    _FLAGS,
)


def list_created(lines: Lines) -> list[Definition]:
    found, offset = [], 0
    while create := _CREATE.search(lines.text, offset):
        offset = create.end()
        if not create["name"]:
            continue
        kind = next(kind for kind in ("type", "function", "value") if create[kind])
        offset = _end(lines.text, offset, has_body=kind == "function")
        parts = [part.strip('"`[]') for part in re.findall(_NAME, create["name"])]
        top = lines.top_of_comments(lines.row_at(create.start()), ("--", "/*", "*"))
        name_row, last = lines.row_at(create.start("name")), lines.row_at(offset - 1)
        while last > name_row and (lines.is_blank(last) or lines.rows[last].startswith("--")):
            last -= 1
        found.append(Definition.at(".".join(parts), parts[-1], kind, top, name_row, last))
    return found


def _end(text: str, offset: int, *, has_body: bool) -> int:
    """Where a statement stops. The semicolons in a routine's body do not end it."""
    depth, in_body = 0, False
    for token in _TOKEN.finditer(text, offset):
        if token["next"]:
            return token.start()
        if token["ends"] and depth <= 0 and not in_body:
            return token.end()
        depth += has_body * (bool(token["opens"]) - bool(token["closes"]))
        if token["body"] and depth == 0:
            in_body = has_body
        elif token["closes"] or token["quoted_body"]:
            in_body = False
    return len(text)
