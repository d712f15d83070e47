"""Telling a secret from what else stands in a secret's place: a reference, a label, a sentence."""

import re

# The offset of a value's first character, and of the one after its last.
Place = tuple[int, int]

# The name for a value that has none, so that these words themselves are not taken for passwords.
STAND_INS = "pass password passwd pwd secret token"

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Names change case or turn to digits after about five characters, and random text after two.
_MAX_RANDOM_PIECE_SIZE = 3.3
_MIN_SIZE = 4
# What documentation puts in a token's place. A random token all but never holds one of these.
_STAND_IN = re.compile(r"example|your[^a-z]|xxxxx|\*\*\*|\.\.\.|…|placeholder|redacted", re.I)
_REFERENCE = re.compile(
    r"\$[{(]|\{[{%]|[#%]\{|[%\\]\(|<[%?]|\{[\w.\[\]]*\}|^\s|\s$|^(?:"
    r"\$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_.:>-]+|\d)|%\w+%?|@\w+@|__\w+__|[:@][A-Za-z_./]+|<.*>|\[.*\]"
    r"|\{.*\}|\(.*\)|\W+|(?:~|\.\.?|[A-Z]:)?(?:[/\\]+[\w.-]{1,20})+/?|[\w+]+://.*|arn:.*"
    r"|[\^~<>=v]*\d+\.[\dx]+(?:\.[\w.-]+)?"
    r"|[\w./-]+\.(?:pem|key|crt|p12|pfx|jks|json|ya?ml|txt|html?|php|[jt]sx?|py|png|svg))$"
)
_NO_VALUE = re.compile(
    r"true|false|null|none|undefined|empty|required|optional|string|text|hidden|bool(?:ean)?|bytes"
    r"|number|object|bearer|basic|default|auto|value|unknown|enabled|disabled|todo|inherit|include"
    r"|omit|same-origin|write|read",
    re.IGNORECASE,
)
_SECRET_WORD = re.compile(r"pass(?:w|ph|\b)|pwd|secret|token|key|credential|auth", re.IGNORECASE)
# How people start a password that has the word in it.
_EMPHASIS = re.compile(r"(?:my|our|super|top|very|really|ultra)[\W_]?(?=[a-z])", re.IGNORECASE)
# How a variable, a header, a setting or a field is spelt.
_LABEL = re.compile(
    r"[A-Z]+\d?(?:_[A-Z]+)+|[Xx]-[A-Za-z-]+|[\w-]+(?:[.:/\[][A-Za-z_\]-]+)+|[a-z]+(?:[A-Z][a-z]+)+"
)
_GRAMMAR = re.compile(
    r"\b(?:a|an|and|are|at|be|by|can|cannot|do|does|for|from|has|here|if|in|invalid|is|must|no|not"
    r"|of|on|or|required|should|the|to|too|was|with|you)\b|[,.:;?|]\s|[.:?]$",
    re.IGNORECASE,
)


def words_of(name: str) -> list[str]:
    """The words of a name in any case style, in lower case."""
    return [piece.lower() for piece in _PIECE.findall(name)]


def is_random(value: str) -> bool:
    pieces = _PIECE.findall(value)
    size = sum(map(len, pieces))
    in_turn = sum(map(str.isdigit, pieces)) >= 2 and not value.replace("-", "").isdigit()
    return size >= 12 and (size < _MAX_RANDOM_PIECE_SIZE * len(pieces) or in_turn)


def is_stand_in(value: str) -> bool:
    return bool(_STAND_IN.search(value))


def is_strong(value: str) -> bool:
    """Whether it is one word with both letters and digits, as no label is."""
    return " " not in value and bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def is_literal(value: str) -> bool:
    """Whether it is a value itself, and does not say where the value is or what should be there."""
    return not (is_stand_in(value) or _REFERENCE.search(value) or _NO_VALUE.fullmatch(value))


def is_password(value: str, name: str) -> bool:
    """Whether a value that is given a password's name can be one."""
    if len(value) < _MIN_SIZE or not is_literal(value):
        return False
    has_digit = any(map(str.isdigit, value))
    if not (value.isascii() or has_digit):
        return False
    if " " in value:
        # A passphrase is a few plain words. A message has a capital, grammar, or the name in it.
        plain = value.islower() and (_EMPHASIS.match(value) or not _SECRET_WORD.search(value))
        return bool(plain or has_digit) and not _GRAMMAR.search(value)
    if set(words_of(value)) <= set(words_of(name)) or name.lower().endswith(value.lower()):
        return False
    is_label = _LABEL.fullmatch(value) and _SECRET_WORD.search(value) and not is_random(value)
    return not is_label or bool(_EMPHASIS.match(value))
