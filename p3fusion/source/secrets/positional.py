"""Finding passwords that only their position tells: in a command line, or after a user's name."""

import re
from collections.abc import Iterator

from p3fusion.source.secrets.values import STAND_INS, Place, is_password

# Between the words of a command, also where it is written as a list or goes on in the next line.
_GAP = r"(?:[\"']?,\s{0,40}[\"']?|[\"']?(?:[ \t]|\\\r?\n){1,40}+)"
_WORD = r"(?:(?!\\\r?\n)[^\s;|&`,]){1,200}+"
_BARE = r"[^\s\"'`;|&<>()\\,-][^\s\"'`;|&<>()\\,]{0,200}+"
_VALUE = re.compile(
    r"(?:\\?(?P<quote>[\"'])(?P<quoted>[^\s,)\]](?:(?!\\?(?P=quote)).){0,200}+)(?=\\?(?P=quote))"
    rf"|(?P<bare>{_BARE}))"
)
_USER = r"\\?[\"']?[^\s:%\"']{0,100}+"

# Programs, and what stands right before the password on their command lines.
_COMMANDS = {
    # After a space comes the database.
    r"(?:mysql|mariadb)(?:-?(?:dump|admin|import|check|show|binlog|slap|pump|sh))?|7z[az]?": "-p",
    r"(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf|argocd) login|twine|cqlsh"
    r"|mongo(?:sh|dump|restore|export|import|stat|top)?|cypher-shell": f"-p{_GAP}",
    r"sqlcmd|bcp|osql|(?:un)?zip|mosquitto_[ps]ub|ipmitool": f"-P{_GAP}",
    r"(?:redis|valkey|keydb)-(?:cli|benchmark)": f"(?:-a|--pass){_GAP}",
    r"ldap(?:search|add|modify|delete|passwd|whoami)": f"-w{_GAP}",
    r"keytool|jarsigner": f"-(?:src|dest)?(?:store|key)pass{_GAP}",
    r"openssl": rf"(?:-pass(?:in|out|word)?{_GAP}[\"']?pass:|-k{_GAP})",
    r"ssh-keygen": f"-[NP]{_GAP}",
    r"curl|lftp": f"(?:-[uU]|--(?:proxy-)?user)(?:=|{_GAP})?{_USER}:",
    r"smbclient|rpcclient": f"-U(?:{_GAP})?{_USER}%",
    r"sqlplus|expdp|impdp|sqlldr": r"\w{1,100}+/",
    r"rabbitmqctl": f"(?:add_user|change_password){_GAP}{_WORD}{_GAP}",
    # After its options comes another command, whose -p may be a port.
    r"sshpass": f"(?:(?<=sshpass )|(?<=sshpass -v )|(?<=sshpass., .))-p(?:{_GAP})?",
    # With -n, there is no file before the user.
    r"htpasswd": rf"-(?:\w{{0,4}}(?:b\w?n|n\w?b)\w{{0,4}}|\w{{0,4}}b\w{{0,4}}{_GAP}{_WORD})"
    f"{_GAP}{_WORD}{_GAP}",
}
_NAMES = "|".join(f"({name})" for name in _COMMANDS)
# A path with such a name is a folder, unless it lies in `bin`.
_PROGRAM = re.compile(rf"\b(?:(?<!/)|(?<=bin/)|(?<=\./))(?:{_NAMES})(?:\.exe)?(?=[\s\"'])")
_ARGUMENTS = re.compile(f"(?:{_GAP}{_WORD}){{0,40}}+")
_LEADS = [re.compile(_GAP + lead) for lead in _COMMANDS.values()]
# Far quicker to look for than the programs' names.
_MARKS = """
    mysql mariadb 7z login twine cqlsh mongo cypher-shell sqlcmd bcp osql zip mosquitto_ ipmitool
    -cli -benchmark ldap keytool jarsigner openssl ssh-keygen curl lftp smbclient rpcclient sqlplus
    expdp impdp sqlldr rabbitmqctl sshpass htpasswd
"""

_ARGUMENT = r"\s{0,40}(?:\"[^\"\n]{0,200}+\"|'[^'\n]{0,200}+'|[\w$.>-]{1,100}+),"
_STRING = r"\s{0,40}[bu]?(?P<quote>[\"'])(?P<quoted>(?:(?!(?P=quote)).){1,200}+)(?P=quote)"
# Calls that take a user and then a password, by the arguments before it. Each has a piece of text
# that it needs.
_CALLS = (
    ("log", r"log_?[io]n(?:_?as|async)?", 1),
    ("sign", r"sign_?in(?:withemailandpassword)?", 1),
    ("auth", r"auth(?:(?<=basicauth)|(?<=basic_auth)|(?<=digestauth)|enticate| ?= ?)", 1),
    ("password", r"password(?:authentication(?:token)?|credentials?)", 1),
    ("credential", r"credentials?(?:(?<=networkcredential)|(?<=plaincredentials)|\.basic)", 1),
    ("connect", r"(?:getconnection|mysqli?_p?connect)", 2),
    ("new ", r"new \\?(?:pdo|mysqli)", 2),
)
_PIPED = r"echo [\"']?[\w.-]{1,40}:(?P<bare>[^\s\"']{1,200}+)[\"']? ?\| ?(?:sudo )?chpasswd"
_PLACES = [("chpasswd", re.compile(_PIPED))] + [
    (mark, re.compile(rf"{call}\((?:{_ARGUMENT}){{{before}}}{_STRING}(?=\s{{0,40}}[,).])"))
    for mark, call, before in _CALLS
]
_PORTS = re.compile(r"[\d.]+(?::\d+)+(?:/\w+)?")


def positional_passwords(text: str, lower: str) -> Iterator[Place]:
    """`lower` is the text in lower case, at the same offsets."""
    found = [match for mark, form in _PLACES if mark in lower for match in form.finditer(lower)]
    if any(mark in text for mark in _MARKS.split()):
        found += _in_commands(text)
    for match in found:
        start, end = match.span("quoted" if match.groupdict().get("quoted") else "bare")
        if is_password(text[start:end], STAND_INS) and not _PORTS.fullmatch(text, start, end):
            yield start, end


def _in_commands(text: str) -> Iterator[re.Match[str]]:
    # Or a line of nothing but programs' names would be read from each of them.
    read_to = [0] * len(_LEADS)
    for program in _PROGRAM.finditer(text):
        kind, start = (program.lastindex or 0) - 1, program.end()
        if start >= read_to[kind] and (arguments := _ARGUMENTS.match(text, start)):
            read_to[kind] = arguments.end()
            leads = _LEADS[kind].finditer(text, *arguments.span())
            yield from filter(None, (_VALUE.match(text, lead.end()) for lead in leads))
