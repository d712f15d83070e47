"""The files that are credentials by their name alone, and stay out whole."""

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


def has_secret_name(path: str) -> bool:
    return bool(_names().verdict(path.lower().lstrip("/")))


@cache
def _names() -> Globs:
    return Globs(_NAMES.split())
