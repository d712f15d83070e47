"""Finding passwords, which have no format, by the name or the place that they are given."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_letters, digits

from p3fusion.source.secrets.forms import (
    ASSIGNED,
    IN_PLACE,
    KUBERNETES_DATA,
    KUBERNETES_VALUE,
    LEADS,
    UNQUOTED,
)
from p3fusion.source.secrets.positional import positional_passwords
from p3fusion.source.secrets.values import (
    STAND_INS,
    Place,
    is_literal,
    is_password,
    is_random,
    is_strong,
    words_of,
)

# By the end of a name. These hold a secret whatever it looks like.
_ALWAYS = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|secret(?: key base)?|requirepass|masterauth"
    r"|(?:^|\b(?:db|database|admin|root|user|smtp|mail|ftp|ssh|proxy|auth|login|sql|mysql|pg|redis"
    r"|ldap|key|store|keystore|default|rabbitmq|mongo|postgres|wifi|sudo|become) ?)(?:pass|pwd|pw)"
    r"|(?:api|secret|secret access|private|signing|encryption|master|license|jwt|hmac) ?key"
    r"|(?:api|access|auth|refresh|bearer|secret|bot|private|oauth|admin) ?token)$"
)
# These name much else, from a lexer's tokens to a map's keys, so the value must look random.
_IF_RANDOM = re.compile(
    r"\b(?:token|credentials?|auth|pass|pwd|pw"
    r"|(?:access|account|app|application|auth|client|service|session|shared|subscription) ?key)$"
)
_SHORT_TOKEN = re.compile(r"(?=.{8})(?:\D*+\d){3}")
# `STRIPE_KEY` and its like, but not the keys that are there to be known.
_ANY_KEY = re.compile(
    r"^(?!.*(?:cache|host|site|sort|partition|row|object|idempotency|socket)).* key$"
)
_MIN_KEY_SIZE = 24
_ENVIRONMENT = re.compile(r"(?: (?:\d+|prod|production|dev|staging|test|live|value|b|base|hex))+$")
# A name that starts so is a switch or a text about a password.
_ABOUT = re.compile(
    r"(?:is|has|show|hide|use|ask|allow|require|needs?|forgot|reset|change|enter|invalid|wrong"
    r"|missing|err|error|msg|label|lbl|icon|existing|no) "
)
_KNOWN_TO_ALL = re.compile(r"\b(?:pub|public|publishable|errcode|error code|require auth)\b")
_CONFIG = re.compile(
    r"(?:\.(?:ya?ml|toml|ini|cfg|cnf|conf|config|properties|env|service|tpl|j2|sh|bash|zsh|mk|bat"
    r"|cmd)|rc|(?:^|/)(?:dockerfile|containerfile|makefile))(?:\.(?:example|sample|template|dist"
    r"|in|local|dev|prod))*$"
)
_SCRIPT = re.compile(
    r"(?:\.(?:sh|bash|zsh|mk|bat|cmd|ya?ml)|(?:^|/)(?:docker|container|make)file)$"
)
# A command up to one of its options, and not a comment, a message or a list of options.
_COMMAND_LEAD = re.compile(
    r"(?!.*(?:#|\becho |\bprintf |usage|description|help))[^\"']*\w[\w/] (?:.* )?", re.I
)
_PROSE = (".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc")
_TRANSLATIONS = re.compile(r"(?:^|/)(?:locales?|i18n|l10n|lang|languages|translations?|messages)\b")
_EXPRESSION = re.compile(r"^[!&*$`\[{(]|^[\w.$]+[(\[]|^[a-z_]+(?:\.[a-z_]\w*){2,}$", re.IGNORECASE)
_SETTING_LEAD = re.compile(r"[\s#;\"'-]*(?:ENV |ARG )?")
_NAME_CHARACTERS = ascii_letters + digits + "_.-"
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_MAX_LEAD_SIZE = 120
_LONG_VALUE_SIZE = 1000


@dataclass(frozen=True)
class _Assignment:
    """A value that is given a name, in one of the forms. `lead` is the line before the name."""

    form: str
    lead: str
    name: str
    value: str


def passwords(path: str, text: str) -> Iterator[Place]:
    # Not `lower()` alone, which changes the length of some letters.
    lower = (text if text.isascii() else _NOT_ASCII.sub("~", text)).lower()
    for mark, form in IN_PLACE:
        for match in form.finditer(lower) if mark in lower else ():
            value = text[match.start("value") : match.end("value")]
            if is_password(value, STAND_INS):
                yield match.span("value")
    yield from positional_passwords(text, lower)
    offset = 0
    while assigned := ASSIGNED.search(lower, offset):
        start, end = assigned.span(str(assigned.lastgroup))
        # Or a line of nothing but names would be read to its end from each of them.
        is_long = end - start > _LONG_VALUE_SIZE and assigned.lastgroup in UNQUOTED
        offset = end if is_long else assigned.end()
        before = text[max(assigned.start() - _MAX_LEAD_SIZE, 0) : assigned.end()].rpartition("\n")[
            2
        ]
        lead = before.rstrip(_NAME_CHARACTERS)
        found = _Assignment(str(assigned.lastgroup), lead, before[len(lead) :], text[start:end])
        if _is_text(found, path.lower()) and _is_secret(found, path.lower()):
            yield start, end
    if "kind: secret" in lower:
        yield from _kubernetes_values(text)


def _is_text(found: _Assignment, path: str) -> bool:
    """Whether the form is what it looks like. In code, a value without quotes is an expression."""
    form, lead, name = found.form, found.lead, found.name
    if form in LEADS:
        return bool(LEADS[form].search(lead))
    if form == "call":
        return name.lower().rpartition(".")[2].startswith(("set", "with"))
    if form not in UNQUOTED:
        return not lead.rstrip("\"'").endswith("? ")
    if _EXPRESSION.match(found.value):
        return False
    is_setting = bool(_CONFIG.search(path) and (form == "bare" or _SETTING_LEAD.fullmatch(lead)))
    if form == "worded":
        is_option = name.startswith("--")
        # In a script, what follows the option is its value. Elsewhere it may be a sentence.
        in_script = is_option and _SCRIPT.search(path) and _COMMAND_LEAD.fullmatch(lead)
        return bool(in_script) or ((is_setting or is_option) and is_strong(found.value))
    in_options = form == "bare" and (name.startswith("--") or lead.endswith((";", "?", "&")))
    in_example = path.endswith(_PROSE) or (form == "bare" and name.isupper())
    return is_setting or in_options or (in_example and is_strong(found.value))


def _is_secret(found: _Assignment, path: str) -> bool:
    value = found.value.split()[0] if found.form == "block" else found.value
    names = (found.name, found.name.rpartition(".")[2])
    whole, last = (_ENVIRONMENT.sub("", " ".join(words_of(name))) for name in names)
    if _KNOWN_TO_ALL.search(last) or found.lead.endswith("typeof "):
        return False
    if _ALWAYS.search(last) or _ALWAYS.search(whole):
        doubtful = _ABOUT.match(last) or _TRANSLATIONS.search(path) or last in ("pass", "pwd", "pw")
        return is_password(value, found.name) and (is_strong(value) or not doubtful)
    if _IF_RANDOM.search(whole):
        looks_so = is_random(value) or (is_strong(value) and _SHORT_TOKEN.match(value))
    else:
        looks_so = _ANY_KEY.search(last) and len(value) >= _MIN_KEY_SIZE and is_random(value)
    return bool(looks_so) and is_password(value, found.name)


def _kubernetes_values(text: str) -> Iterator[Place]:
    """Every value in a Secret is one, whatever its key."""
    for document in re.finditer(r"(?:^(?!---).*\n?)+", text, re.MULTILINE):
        if re.search(r"kind: Secret\s*$", document[0], re.MULTILINE):
            for data in KUBERNETES_DATA.finditer(text, *document.span()):
                values = KUBERNETES_VALUE.finditer(text, *data.span("entries"))
                yield from (value.span(1) for value in values if is_literal(value[1]))
