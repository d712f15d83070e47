"""Which values are masked, and that nothing else changes."""

import json
import random
import textwrap
import time
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from p3fusion.source import MASK, Rules, Skipped, chunk_source, mask_secrets, read_source

# Put together here, so that secret scanners pass over this file.
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
NOISE = "q7ZtKw2LmB9xRc4VhN8sJd3PfG6yTa5EuW0o"
DER = b"0\x82\x01\x3a\x02\x01\x00\x02" + random.Random(0).randbytes(186)
KEY_LINES = textwrap.wrap(b64encode(DER).decode(), 64)
PEM = "\n".join([BEGIN, *KEY_LINES, END, ""])
CERTIFICATE = b64encode(b"0\x82\x01\x3a0\x82" + DER[8:]).decode()

PASSWORD_PLACES = [
    ("a.py", 'PASSWORD = "§"'),
    ("a.py", "db_password: str = '§'"),
    ("a.py", 'connect(user="app", passwd=b"§")'),
    ("a.py", 'os.environ["API_KEY"] = "§"'),
    ("a.py", 'os.environ.get("DB_PASSWORD", "§")'),
    ("a.py", 'os.getenv("JWT_SECRET") or "§"'),
    ("a.py", 'if password == "§":'),
    ("a.py", 'URL = "postgres://app:§@db.internal:5432/shop"'),
    ("a.py", 'URL = "redis://:§@cache"'),
    ("a.ts", "const clientSecret: string =\n  `§`;"),
    ("a.js", 'const body = "{\\"password\\": \\"§\\"}"'),
    ("a.go", 'smtpPass := "§"'),
    ("a.go", 'sql.Open("mysql", "root:§@tcp(db)/shop")'),
    ("a.rs", 'const ADMIN_PASSWORD: &\'static str = "§";'),
    ("a.c", '#define WIFI_PASSWORD "§"'),
    ("a.c", 'char password[] = "§";'),
    ("a.cs", 'Open("Server=db;User Id=sa;Password=§;Encrypt=true");'),
    ("A.java", 'source.setPassword("§");'),
    ("a.php", "define('DB_PASSWORD', '§'); $a = ['secret' => '§'];"),
    ("a.sql", "CREATE USER app WITH PASSWORD '§';\nCREATE USER b IDENTIFIED BY '§';"),
    ("a.json", '{"db": {"password": "§", "port": 5432}}'),
    ("a.toml", 'secret_key = "§"'),
    ("a.yml", "db:\n  password: § # the live one\n  port: 5432"),
    ("a.yml", "db:\r\n  password: §\r\n  port: 5432"),
    ("a.yml", "environment:\n  - POSTGRES_PASSWORD=§\n"),
    ("a.yml", "env:\n  - name: DB_PASSWORD\n    value: §\n"),
    ("a.yml", "password: >-\n  §\nport: 1"),
    ("a.yml", "password: ${DB_PASSWORD:-§}"),
    ("a.yml", "kind: Secret\ndata:\n  any: §\n---\nkind: ConfigMap\ndata:\n  any: kept\n"),
    ("a.ini", "[db]\npassword = §\nhost = db"),
    ("a.properties", "spring.datasource.password=§\n"),
    ("a.xml", '<password>§</password><add key="Smtp:Password" value="§"/>'),
    ("a.sh", "export PGPASSWORD=§; mysql --password=§ shop"),
    ("Dockerfile", "ENV ROOT_PASSWORD=§ PORT=80"),
    ("a.sh", "mysql -u root -p§ shop; mysqldump -h db \\\n  -p'§' shop > dump.sql"),
    ("a.py", 'run(["mariadb-dump", "-u", "root", "-p§", "shop"])'),
    ("a.py", 'system("mysql -uroot -p§")'),
    ("a.yml", 'test: ["CMD", "redis-cli", "-a", "§", "ping"]'),
    ("a.yml", 'run: docker login -u ci -p "§" registry.internal'),
    ("a.sh", "sshpass -p § ssh -p 2222 host"),
    ("a.sh", "sqlcmd -S db -U sa -P § -Q go; ldapsearch -D cn=admin -w § -b dc=x"),
    ("a.sh", "keytool -list -storepass § -keypass §"),
    ("a.sh", "openssl pkcs12 -passout pass:§ -in a; zip -P § a.zip a; 7z a -p§ a.7z"),
    ("a.sh", "htpasswd -bc users ann §; htpasswd -nb ann §; rabbitmqctl add_user ann §"),
    ("a.sh", "smbclient //fs/a -U ann%§; mongosh -u ann -p §"),
    ("a.sh", "deploy --user ann --password § prod"),
    ("Dockerfile", "RUN echo 'root:§' | chpasswd"),
    ("a.py", 'smtp.login("ann", "§"); get(url, auth=(user, "§")); HTTPBasicAuth("ann", "§")'),
    ("a.go", 'request.SetBasicAuth("ann", "§")'),
    ("A.java", 'DriverManager.getConnection(url, "ann", "§");'),
    ("A.java", 'new PasswordAuthentication("ann", "§".toCharArray());'),
    ("a.cs", 'new NetworkCredential("ann", "§", "corp");'),
    ("a.php", "new PDO($dsn, 'ann', '§');"),
]


@pytest.mark.parametrize("value", ["hunter2", "Tr0ub4dor!3", "swordfish", "my-secret-pw", NOISE])
@pytest.mark.parametrize(("path", "text"), PASSWORD_PLACES)
def test_password_is_masked_and_nothing_around_it(path, text, value):
    assert mask_secrets(path, text.replace("§", value)) == text.replace("§", MASK)


@pytest.mark.parametrize(
    ("path", "text", "value"),
    [
        ("a.py", 'passphrase = "§"', "correct horse battery staple"),
        ("a.py", 'password = "§"', "Pa$$w0rd{;"),
        ("a.md", "Run `curl -s -u admin:§ https://ci.internal/`.", "hunter2"),
        ("a.sh", "mysql -u root -p'§' shop", "x;y|z&w9"),
        ("a.py", 'é = "İ😀"; token = "§"', NOISE),
        ("a.py", 'headers = {"Authorization": "Bearer §"}', NOISE),
        ("a.py", 'URL = "amqp://app:§@mq/"', "p@ss:w0rd"),
        ("a.md", "Log in with\n\n    password: §\n", "hunter2"),
        ("a.yml", "password: §", "123456"),
        ("a.yml", "password: §", "prod-db-password"),
        ("a.yml", "password: §", "OPEN_SESAME_77"),
        ("a.yml", "maps_key: §", NOISE),
        ("a.yml", "slack_token: §", "t0k3n-4you"),
        ("redis.conf", "requirepass §\n", "hunter2"),
    ],
)
def test_odd_value_or_place_is_masked(path, text, value):
    assert mask_secrets(path, text.replace("§", value)) == text.replace("§", MASK)


@pytest.mark.parametrize("text", ['call("§")', "é call(§)", "https://host/?k=§&b", "Use §, then"])
@pytest.mark.parametrize(
    "token",
    [
        f"ghp_{NOISE}",
        f"glpat-{NOISE[:20]}",
        f"npm_{NOISE}",
        f"AIza{NOISE[:35]}",
        f"sk_live_{NOISE}",
        f"sk-proj-{NOISE}T3BlbkFJ{NOISE}",
        f"SG.{NOISE[:22]}.{(NOISE * 2)[:43]}",
        "AKIA" + "QZTKWLMBXRCVHNSJ",
        "shpat_" + "9f2c71e04ab85d36c1e7f0a92b4d68e3",
    ],
)
def test_token_is_masked_wherever_it_stands(text, token):
    assert mask_secrets("a.py", text.replace("§", token)) == text.replace("§", MASK)


@pytest.mark.parametrize(
    "written",
    [
        PEM,
        PEM.replace(END, ""),
        PEM.replace("\n", " "),
        PEM.replace("\n", "\nProc-Type: 4,ENCRYPTED\n\n", 1),
        textwrap.indent(PEM, "# "),
        json.dumps({"key": PEM}),
        json.dumps({"key": PEM}).replace("/", "\\/"),
        "".join(f'  "{line}\\n" +\n' for line in PEM.splitlines()),
        "".join(f'pem.append("{line}");\n' for line in PEM.splitlines()),
        f'der = "{"".join(KEY_LINES)}"',
        "der = (\n" + "".join(f'  "{line}"\n' for line in KEY_LINES) + ")",
        "PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 5\n"
        + "\n".join(KEY_LINES)
        + "\nPrivate-MAC",
    ],
    ids=range(12),
)
def test_private_key_is_masked_however_it_is_written(written):
    text = f"def before(): pass\n{written}\n\ndef after(): return\n"
    masked = mask_secrets("a.py", text)
    assert not any(line[:8] in masked or line[-8:] in masked for line in KEY_LINES)
    assert masked.count("\n") == text.count("\n")
    assert masked.count("append") == text.count("append")
    assert masked.endswith("\ndef after(): return\n")


@pytest.mark.parametrize("width", [76, 10_000])
@pytest.mark.parametrize("inside", [PEM, json.dumps({"type": "account", "key": PEM})], ids=range(2))
def test_private_key_in_base64_is_masked(inside, width):
    lines = textwrap.wrap(b64encode(inside.encode()).decode(), width)
    text = "key: |\n{}\nport: 1\n".format
    expected = text("\n".join(f"  {MASK}" for _ in lines))
    assert mask_secrets("a.yml", text("\n".join(f"  {line}" for line in lines))) == expected


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'password = request.form["password"]\ntoken_type = "bearer"'),
        ("a.py", "login(password=password2, token=token)\npassword: str = None"),
        ("a.py", 'x = password\nvalue = other\nfields = ["password", "email"]'),
        (
            "a.py",
            'token = "identifier"; key = "user_id"; end_token = "uint32_t"; bypass = "always"',
        ),
        ("a.py", 'PASSWORD_FIELD = "pw_input"; API_KEY = "X-Api-Key"; SECRET = "APP_SECRET"'),
        ("a.py", 'url = f"postgres://{user}:{password}@db"; b = "ftp://user:password@host"'),
        ("a.py", 'password = "Enter your password: "; secret = "must be at least 8 letters"'),
        ("a.py", 'private_key = "/etc/ssl/server.pem"; api_key = "<your key>"'),
        ("a.py", f'def f(t):\n    if t.startswith("{BEGIN}"):\n        return\n    g("{END}")'),
        ("a.py", f'HEAD = "{BEGIN}"\nparseUnencryptedPrivateKeyFromPemEncodedString(HEAD)'),
        ("a.py", f'PATTERN = r"ghp_[A-Za-z0-9]{{36}}"\ncertificate = "{CERTIFICATE}"'),
        ("a.js", 'type = shown ? "password" : "plain"; f({password:typed})'),
        ("a.md", f"Set it to ghp_{'x' * 36} or AKIAIOSFODNN7EXAMPLE.\n\nPassword: required"),
        ("a.css", f"src: url(data:;base64,QUJDAIza{NOISE[:35]}/QUJD)"),
        (
            "a.yml",
            "password: ${{ secrets.DB }}\nsecret: !vault x\nid-token: write\npassword:\n  a: b",
        ),
        ("a.sh", 'PASSWORD=$1; SECRET="$(cat file)"; PWD=/home/me'),
        ("package.json", '{"hash-password": "^1.2.1"}'),
        ("a.js", 'typeof this.password === "function"; names = {PGPASSWORD: "password"}'),
        ("a.xml", f"<PublicKeyToken>{NOISE}</PublicKeyToken>"),
        ("locales/de.json", '{"password": "Kennwort"}'),
    ],
)
def test_ordinary_code_is_left_alone(path, text):
    assert mask_secrets(path, text) == text


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            "a.sh",
            'mysql -u root -p shop; mysql -p"$DB_PASSWORD" -P3306; mysql -p$1; mysql --port=1',
        ),
        ("a.sh", "docker run mysql -p 3306:3306; mysql -e go && mkdir -pv2 a; mysql\nfind -print0"),
        ("a.sh", "find /var/lib/mysql -print0 -prune; docker run --name mysql -p3306:3306 mysql"),
        ("a.sh", "sshpass -e ssh -p 2222 host; curl -u user:pass host; curl -u ann:$TOKEN host"),
        (
            "a.sh",
            'echo "give --password before it"\n# use --password instead\nssh-keygen -N "" -f key1',
        ),
        ("a.py", 'login(user, password); login("ann", f"{word}"); authenticate(request, "/next/")'),
        ("a.py", 'for a, b in zip(first, second): print("-P", "other1")'),
    ],
)
def test_other_arguments_are_left_alone(path, text):
    assert mask_secrets(path, text) == text


PIECES = [BEGIN, END, *KEY_LINES, NOISE, f"ghp_{NOISE}", MASK, "password", "token", "hunter2"]
PIECES += [*"\n\"'=:@; é", "://a:", " = ", "\\n", "kind: Secret\ndata:\n  a: "]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from(["py", "yml"]))
def test_masking_keeps_the_lines_and_a_second_changes_nothing(text, suffix):
    masked = mask_secrets(f"a.{suffix}", text)
    assert masked.count("\n") == text.count("\n")
    assert mask_secrets(f"a.{suffix}", masked) == masked


@pytest.mark.parametrize(
    "piece",
    [
        "key=",
        "password: ",
        "pwd=\\'",
        "://a:",
        "a",
        " ",
        BEGIN,
        "MII",
        "bearer ",
        "data:\n",
        "eyJ",
        "mysql ",
        "curl -u ",
        "mysql -pabcd1 ",
        "login(a,",
    ],
)
def test_masking_takes_linear_time(piece):
    def seconds(size):
        start = time.process_time()
        mask_secrets("a.yml", "kind: Secret\n" + piece * (size // len(piece)))
        return time.process_time() - start

    assert seconds(80_000) < 20 * seconds(10_000) + 0.1


def test_notebook_is_masked_and_loses_its_outputs(tmp_path):
    cells = [
        {"cell_type": "code", "source": ["x = 1\n", 'password = "hunter2"'], "outputs": ["hunter2"]}
    ]
    about = {"kernelspec": {"language": "Ruby"}, "widgets": "hunter2"}
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells, "metadata": about}))
    text = read_source(tmp_path, "a.ipynb", Rules())
    assert "hunter2" not in text
    (chunk,) = chunk_source("a.ipynb", text)
    assert (chunk.cell, chunk.language, chunk.text) == (1, "ruby", f'x = 1\npassword = "{MASK}"')


def test_only_a_credential_file_that_is_asked_for_is_read_unmasked(tmp_path):
    for name in (".env", "settings.py"):
        (tmp_path / name).write_text('PASSWORD="hunter2"', "utf-16")
    rules = Rules(include=(".env", "settings.py"))
    assert read_source(tmp_path, ".env", rules) == 'PASSWORD="hunter2"'
    assert read_source(tmp_path, "settings.py", rules) == f'PASSWORD="{MASK}"'
    assert read_source(tmp_path, ".env", Rules()) == Skipped(".env", "secret")
