"""The ways in which languages and formats write a password down. They match lower-case text."""

import re

_MAX_SIZE = 4000


def _quoted(form: str) -> str:
    """A string in any quotes, which may be escaped. The group `form` is what is between them."""
    quote = f"(?P={form}_quote)"
    return (
        rf"(?:[rbul@]|u8)?(?P<{form}_quote>\"\"\"|'''|\\?[\"'`])"
        rf"(?P<{form}>(?:(?!{quote})(?:\\.|[^\n])){{1,{_MAX_SIZE}}}+)(?={quote})"
    )


_CLOSE = r"(?:\\?[\"'`]\]?|\[\d*\])?"
_TYPE = r"(?:[ \t]*:[ \t]*[\w&'\[\]|?. ]{1,30}?| (?:string|\[\]byte))?"
_FORMS = (
    # password = "…"   "password": "…"   'password' => '…'   password: str = "…"
    rf"{_CLOSE}{_TYPE}[ \t]*(?:[!=]==?|=>|:=|\?\?=?|\|\|=?|<-|[=:])\s{{0,40}}"
    rf"(?:\[\]byte\()?{_quoted('assigned')}",
    # <add key="Password" value="…"/>   name: PASSWORD, then value: …
    r"[\"']?,?\s{1,40}[\"']?value[\"']? ?[=:] ?"
    rf"(?:{_quoted('paired')}|(?P<listed>[^\s\"'(,;]{{1,{_MAX_SIZE}}}+)(?=\r?$))",
    # <password>…</password>
    rf"\"?>(?:<!\[cdata\[)?(?P<element>[^<\s\]]{{1,{_MAX_SIZE}}}+)(?=\]\]>|</)",
    # getenv("PASSWORD", "…")   define('PASSWORD', '…')
    rf"[\"'],[ \t]*(?:default ?= ?)?{_quoted('argument')}",
    # getenv("PASSWORD") or "…"
    rf"[\"'][)\]] (?:or|\|\||\?\?|\?:) {_quoted('fallback')}",
    # setPassword("…")
    rf"\({_quoted('call')}(?=.\))",
    # #define PASSWORD "…"   CREATE USER app PASSWORD '…'
    rf"[ \t]+{_quoted('stated')}(?=.[ \t]*(?:[;)]|\r?$))",
    # ${PASSWORD:-…}
    r":[-=]?(?P<default>[^\s{}$?+\"']{1,200}+)(?=\})",
    # password: |, and the value on the next line
    rf": [|>][+-]?\r?\n[ \t]+(?P<block>\S{{1,{_MAX_SIZE}}}+)(?=\r?$)",
    # PASSWORD=…   Server=db;Password=…;
    r"=(?!=)(?P<bare>(?:[^\s\"'`;&\\<]{1,500}+|[&;](?![\w ]{1,30}=|[\s\"'&]|$)){1,8}+)",
    # password: …   password = …
    r"[\"']?[ \t]*[:=][ \t]*(?![\s\"'])(?P<spaced>(?:\S{1,500}+| (?![\s#]|$)){1,16}+)",
    # requirepass …   --password …
    rf"[ \t]+(?P<worded>[^\s\"'`=:-][^\s\"'`]{{0,{_MAX_SIZE}}}+)",
)
# The value is looked ahead to, so that one which is no secret does not hide the next name.
ASSIGNED = re.compile(
    r"(?:pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|credentials?|auth)"
    r"(?:[_.-]?(?:\d{1,2}|prod(?:uction)?|dev|staging|test|live|value|b(?:ase)?64|base|hex))?(?!\w)"
    rf"(?={'|'.join(_FORMS)})",
    re.MULTILINE,
)
UNQUOTED = ("bare", "spaced", "worded", "block")
_KEY_LEAD = re.compile(r"(?:name|key)[\"']? ?[:=] ?[\"']?(?:\w+:)*$", re.IGNORECASE)
# What must stand before the name, in the forms that a list or an object can also take.
LEADS = {
    "argument": re.compile(
        r"\b(?:define|env|getenv\w*|get|getproperty|fetch|put|set\w*|add|config)\(\s*[\"']$", re.I
    ),
    "default": re.compile(r"\$\{$"),
    "stated": re.compile(r"\b(?:define|user|role|with|encrypted|set|config)\b", re.IGNORECASE),
    "listed": _KEY_LEAD,
    "paired": _KEY_LEAD,
}

# Each with a piece of text that it needs, which is far quicker to look for.
IN_PLACE = [
    (mark, re.compile(form))
    for mark, form in (
        ("://", r"://[^\s:/?#\"'`<>]{0,200}+:(?P<value>[^\s/\"'`<>]{1,500})@(?=[\w\[${])"),
        ("@tcp(", r":(?P<value>[^\s:/\"'`]{1,200})@tcp\("),
        ("identified ", r"identified (?:with \w+ )?by ['\"](?P<value>[^'\"\n]{1,200})"),
        ("bearer ", r"bearer (?=[\w.~+/-]{0,100}\d)(?P<value>[\w.~+/-]{16,4000}+=*)"),
        ("authorization", r"authorization\W{1,8}(?:basic|token) (?P<value>[\w+/]{12,4000}+=*)"),
    )
]  # fmt: skip

KUBERNETES_DATA = re.compile(
    r"^( *)(?:data|stringData): *\r?\n(?P<entries>(?:\1 +.*\n?|\r?\n)*)", re.MULTILINE
)
KUBERNETES_VALUE = re.compile(
    r"^ ++(?!#)(?:[\w.-]++: ++[\"']?+|(?![\w.-]+:\s))([^\s\"'|>].*?)[\"']?\r?$", re.MULTILINE
)
