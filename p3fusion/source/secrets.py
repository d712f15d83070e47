"""Recognising credentials, which must not travel on to a prompt, an agent or a shared server."""

import re
from functools import cache

from p3fusion.source.globs import Globs

_NAMES = """
    **/secrets/* !**/secrets/*.* **/secrets/*.txt **/secrets/*.json **/secrets/*.y*ml
    .env .env.* .env-* .env_* *.env .envrc .flaskenv .dev.vars .netrc _netrc .npmrc .pypirc
    .pgpass .my.cnf .htpasswd .git-credentials .dockercfg .s3cfg .boto .vault-token .*_history
    id_rsa id_dsa id_ecdsa id_ed25519 *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore
    *.kdbx *.keytab *.ovpn *.tfvars *.tfvars.json *.tfstate *.tfstate.* kubeconfig *.kubeconfig
    credentials .credentials *credentials.json *credentials.csv credentials.y*ml
    credentials.toml credentials.ini credentials.xml credentials.txt credentials.properties
    secrets .secrets *.secret *.secrets secrets.json secret.y*ml secrets.y*ml secrets.toml
    secrets.ini secrets.txt secrets.properties client_secret*.json service?account*.json
    auth.json token.json wp-config.php **/.ssh/** **/.gnupg/** **/.aws/** **/.kube/**
    **/.secrets/** **/.docker/config.json **/gh/hosts.yml
    !.env*.example !.env*.sample !.env*.template !.env*.dist !**/locales/**/auth.json
    !**/i18n/**/auth.json !**/secrets/build !**/secrets/makefile !**/secrets/dockerfile
"""

# Each pattern here and below starts with plain letters, which `re` finds far faster than a class.
_PRIVATE_KEYS = (
    # The header alone is in any code that handles keys, so some of the key itself must follow it.
    r"(?s)-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:\n *+[A-Za-z0-9+/=]++\n|.{0,300}?[A-Za-z0-9+/]{40})",
    r"PuTTY-User-Key-File-\d: [a-z]",
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
)
# The prefix by which each issuer marks its tokens, and what follows it.
_TOKENS = (
    ("AKIA", r"[A-Z2-7]{16}"),  # AWS
    ("ASIA", r"[A-Z2-7]{16}"),
    ("AIza", r"[\w-]{35}"),  # Google
    ("gh", r"[pousr]_[A-Za-z0-9]{36}"),  # GitHub
    ("github_pat_", r"\w{82}"),
    ("glpat-", r"[\w.-]{20,300}"),  # GitLab
    ("hf_", r"[A-Za-z]{34}"),  # Hugging Face
    ("npm_", r"[A-Za-z0-9]{36}"),
    ("pypi-AgEI", r"[\w-]{50,1000}"),
    ("SG.", r"[\w-]{22}\.[\w-]{43}"),  # SendGrid
    ("sk-", r"[\w-]{20,100}T3BlbkFJ[\w-]{20,100}"),  # OpenAI
    ("sk-ant-", r"[\w-]{80,200}"),  # Anthropic
    ("sk_live_", r"[A-Za-z0-9]{24,200}"),  # Stripe
    ("rk_live_", r"[A-Za-z0-9]{24,200}"),
    ("xox", r"[bp]-\d{10,14}-[A-Za-z0-9-]{20,100}"),  # Slack
)
# What documentation puts in a token's place. A random token all but never holds one of these.
_PLACEHOLDER = re.compile(r"example|your|abcde|12345|(.)\1{4}", re.IGNORECASE)


def is_secret(path: str, text: str) -> bool:
    """Whether a file is named like a credential file, or holds a private key or an access token."""
    return has_secret_name(path) or holds_secret(text)


def has_secret_name(path: str) -> bool:
    return bool(_names().verdict(path.lower().lstrip("/")))


def holds_secret(text: str) -> bool:
    tokens = (
        match[0]
        for prefix, rest in _TOKENS
        for match in re.finditer(_token_pattern(prefix, rest), text, re.ASCII)
    )
    return any(re.search(key, text) for key in _PRIVATE_KEYS) or any(
        not _PLACEHOLDER.search(token) for token in tokens
    )


def _token_pattern(prefix: str, rest: str) -> str:
    """A whole word, since any long run of encoded data holds each prefix somewhere."""
    start = re.escape(prefix)
    return rf"{start}(?<![A-Za-z0-9+]{start}){rest}(?![\w+])"


@cache
def _names() -> Globs:
    return Globs(_NAMES.split())
