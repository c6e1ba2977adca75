import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.audit import Audit
from harness.events import Notice, Text
from harness.redact import reading, sources
from harness.redact.redactor import Redactor
from harness.redact.values import is_secret_variable

KEY_BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"


def learned(path, text, encoding="utf-8"):
    redactor = Redactor()
    redactor.learn_file(path, text.encode(encoding))
    return redactor


@pytest.mark.parametrize(
    ("path", "text", "secret"),
    [
        (".env", "API_KEY=sk-live-4242\n", "sk-live-4242"),
        (".env", "export DB_PASSWORD='hunter2' # old\r\n", "hunter2"),
        (".env", 'PASSPHRASE="correct horse battery"\n', "correct horse battery"),
        (".env", "STRIPE=rk_live_abc-def\n", "rk_live_abc-def"),
        (".env", "# OLD_TOKEN=retired-but-valid\n", "retired-but-valid"),
        (".env", "PIN=839201\n", "839201"),
        (".env", "DATABASE_URL=postgres://app:s3cr%40t@db:5432/shop\n", "s3cr@t"),
        (".env", "REDIS_URL=redis://:tiger99@cache\n", "tiger99"),
        (".env", "HOOK=https://hooks.example.com/T01/aB3dE5fG7hI9jK1lM3nO\n", "aB3dE5fG7hI9jK1lM3nO"),
        (".env", "AWS_SECRET_ACCESS_KEY=/JalrXUtnFEMI/K7MDENG/bPxRfiCYzz\n", "/JalrXUtnFEMI/K7MDENG/bPxRfiCYzz"),
        (".env", f'PEM="-----BEGIN PRIVATE KEY-----\n{KEY_BODY}\n-----END PRIVATE KEY-----"\n', KEY_BODY),
        ("id_rsa", f"-----BEGIN PRIVATE KEY-----\n{KEY_BODY}\n-----END PRIVATE KEY-----\n", KEY_BODY),
        ("secrets/sa.json", json.dumps({"type": "account", "private_key": f"-----BEGIN-----\n{KEY_BODY}\n"}), KEY_BODY),
        ("secrets/app.json", '{"db": {"clientSecret": "pa\\"ss-word"}}', 'pa"ss-word'),
        ("secrets/app.yml", "db:\n  password: swordfish  # rotate\n", "swordfish"),
        ("secrets/app.toml", '[db]\ntoken = "t0ken!"\n', "t0ken!"),
        ("secrets/token.txt", "opensesame\n", "opensesame"),
        ("secrets/settings.py", 'SECRET_KEY = "x!9-django"\n', "x!9-django"),
        (".netrc", "machine example.com login me password tr0ub4dor\n", "tr0ub4dor"),
        (".git-credentials", "https://me:ghp-short@example.com\n", "ghp-short"),
        (".npmrc", "//example.com/:_authToken=npm-abc-def\n", "npm-abc-def"),
        (".pgpass", "db:5432:shop:app:wombat-77\n", "wombat-77"),
        ("secrets/settings.xml", "<server><password>m4ven-pw</password></server>", "m4ven-pw"),
        (".env", "MAIL=smtp://me@example.com:wombat77@smtp.example.com\n", "wombat77"),
        (".env", "PIN=4821\n", "4821"),
        (".env", "WIFI=swordfish\n", "swordfish"),
        (".env", "ADMIN=hunter2\n", "hunter2"),
        (".env", "DOOR=open-sesame\n", "open-sesame"),
        (
            "secrets/a.yml",
            'a: 1\npassword: <%= ENV.fetch("PW") { "wombat-77" } %>\n',
            '<%= ENV.fetch("PW") { "wombat-77" } %>',
        ),
        (".env", "KEY=wombat\n", "wombat"),
        ("secrets/a.yml", "logins:\n  alice: Marmalade\n", "Marmalade"),
        (".env", "DBPASS=hunter2\rOTHER=1\r", "hunter2"),
        (".env", "PASSWORD_DB=wombat-77\n", "wombat-77"),
        (".env", "PASSWORD=/hunter2!x\n", "/hunter2!x"),
        (".env", "PASSWORD=${PW:-wombat-77}\n", "wombat-77"),
        (".env", "URL=postgres://app:p/ss+w0rd@db/shop\n", "p/ss+w0rd"),
        (".env", "DB=app:wombat77@tcp(db:3306)/shop\n", "wombat77"),
        (".env", 'CONN="host=db password=wombat77 dbname=x"\n', "wombat77"),
        (".env", "AUTH=Bearer abc-def-12345\n", "abc-def-12345"),
        (".env", "API_KEYS=key-one-111,key-two-222\n", "key-two-222"),
        (".env", "SENTRY=https://abc123def456@sentry.example.com/2\n", "abc123def456"),
        (".env", "WEBHOOK=https://example.com/T0/XXXXabcdXXXXefgh\n", "XXXXabcdXXXXefgh"),
        ("secrets/a.yml", "password: |\n  swordfish\nuser: me\n", "swordfish"),
        ("secrets/a.yml", "api_keys:\n  - key-one-111\n", "key-one-111"),
        ("secrets/a.yml", "db: {user: me, password: wombat77}\n", "wombat77"),
        ("secrets/a.yml", "- name: DB_PASSWORD\n  value: hunter2\n", "hunter2"),
        ("secrets/a.json", '{"passwords": {"db": ["wombat-77"]}}', "wombat-77"),
        ("secrets/a.json", '{"pin": 839201, "a": 1}', "839201"),
        ("secrets/a.csv", "site,user,password\nshop,me,swordfish\n", "swordfish"),
        ("secrets/a.ini", "[db]\npassword = wombat-77 ; old\n", "wombat-77"),
        ("secrets/db_password", "hunter2\n", "hunter2"),
        ("secrets/notes.md", "The admin password is wombat-77.\n", "wombat-77"),
        ("secrets/wp.php", "define('DB_PASSWORD', 'wombat-77');\n", "wombat-77"),
        ("secrets/a.py", 'PASSWORD: str = "wombat-77"\n', "wombat-77"),
    ],
)
def test_a_secret_value_is_blanked_wherever_it_turns_up(path, text, secret):
    redacted = learned(path, text).redact(f"Error: rejected {secret} at line 3")
    assert redacted.startswith("Error: rejected [redacted:")
    assert redacted.endswith("] at line 3")
    assert secret not in redacted


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_learned(encoding):
    assert learned(".env", "TOKEN=abc-123-xyz\r\n", encoding).redact("abc-123-xyz") == "[redacted:TOKEN]"


@pytest.mark.parametrize(
    "line",
    [
        "DEBUG=true",
        "PORT=3000",
        "NODE_ENV=development",
        "DB_HOST=db.internal.example.com",
        "DB_NAME=shop_development",
        "DB_PASSWORD=postgres",
        "API_URL=https://api.example.com/v1",
        "DJANGO_SETTINGS_MODULE=shop.settings",
        "TOKEN_TTL=3600",
        "MAX_TOKENS=100000",
        "KEY_PATH=/etc/shop/key",
        "BIND=127.0.0.1:8000",
        "TZ=Europe/Berlin",
        "TARGET=production",
        "SESSION=database",
        "TLS=require",
        "COLOR=blue",
        "SORT_BY=modified",
        "QUEUE=notifications",
        "FLASK_APP=manage.py",
        "SERVER=localhost:8080",
        "FROM=noreply@example.com",
        "CORS=GET,POST,PUT",
        "START=2024-01-01",
        "COOKIE_SAMESITE=strict",
        "JWT_ALG=HS256",
        "SORT_KEY=created_at",
        "API_KEY=your-api-key-here",
        "GOOGLE_APPLICATION_CREDENTIALS=credentials.json",
        "DATABASE_URL=postgres://shop:shop@localhost/shop",
        "DB_USER=shop\nDB_PASSWORD=shop",
        "A=1\n# Note: do not commit",
    ],
)
def test_an_ordinary_value_is_left_alone(line):
    assert learned(".env", line + "\n").redact(line) == line


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            "pricing.py",
            'import os\nlabel = "not found here"\ntoken = request.headers\nuint8ArrayToString(key="name")\n',
        ),
        ("pricing.cpp", "int main() {\n  auto token = next();\n  return 0;\n}\n"),
        ("deploy.sh", "set -euo pipefail\nnpm install\nexport TOKEN=$(cat token)\n"),
        ("compose.yml", "services:\n  database:\n    restart: unless-stopped\n    environment:\n"),
        ("database.yml", 'default: &default\n  pool: <%= ENV.fetch("RAILS_MAX_THREADS") { 5 } %>\n'),
        (
            "secrets.yml",
            'password: <%= ENV["DB_PASSWORD"] %>\ntoken: <%= Rails.application.credentials.dig(:a, :b) %>\n',
        ),
        ("vars.yml", 'user: me\npassword: "{{ vault_password }}"\n'),
        (".gitignore", "node_modules\n__pycache__/\n"),
    ],
)
def test_a_denied_file_does_not_blank_everyday_text(path, text):
    assert learned(f"private/{path}", text).redact(text) == text


@pytest.mark.parametrize("shown", ["\x1b[32m{}\x1b[0m", "a\\n{}\\n", "pw%3D{}"])
def test_a_short_word_is_blanked_after_an_escape_but_not_inside_another(shown):
    redactor = learned(".env", "PASSWORD=wombat\n")
    assert redactor.redact(shown.format("wombat") + " wombats") == shown.format("[redacted:PASSWORD]") + " wombats"


@pytest.mark.parametrize("shown", ["p%40ss+w%3Crd%2F1", "p%40ss%20w%3Crd/1", "p@ss w&lt;rd/1", r"p@ss\ w\<rd/1"])
def test_spellings_in_forms_pages_and_shells_are_blanked(shown):
    assert learned(".env", "PASSWORD='p@ss w<rd/1'\n").redact(shown) == "[redacted:PASSWORD]"


@pytest.fixture
def learn_folder(tmp_path, monkeypatch):
    """Learns `files` with the effort that a few small ones use up."""

    def learn(files, parse_until, skim_until):
        monkeypatch.setattr(reading, "_PARSE_UNTIL", parse_until)
        monkeypatch.setattr(reading, "_SKIM_UNTIL", skim_until)
        for name, text in files.items():
            (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        sources.SecretSources(redactor := Redactor()).learn_files([str(tmp_path / "data")])
        return redactor

    return learn


def test_a_file_named_like_credentials_is_always_read(learn_folder):
    log = "all is well\n" * 30_000 + 'PASSWORD="wombat-77"\n'
    redactor = learn_folder({"a.txt": "TOKEN=first-111", "b.txt": "TOKEN=second-222", "credentials.log": log}, 1, 1)
    assert redactor.redact("first-111 second-222 wombat-77") == "[redacted:TOKEN] second-222 [redacted:PASSWORD]"


@pytest.mark.parametrize("name", ["{}.json", "{}/record.json"])
def test_many_small_records_do_not_crowd_out_settings(learn_folder, name):
    files = {name.format(number): f'{{"number": {number}}}' for number in range(100)}
    redactor = learn_folder(files | {"prod.yml": "host: db.example.com\nlogin: wombat-77\n"}, 20_000, 20_000)
    assert redactor.redact("wombat-77") == "[redacted:login]"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("prod.yml", "db:\n  host: db\n  password: wombat-77\n"),
        ("prod.json", '{\n "keywords": [],\n "url": "postgres://app:wombat-77@db/shop"\n}'),
        ("prod.ini", "[db]\nkeywords:\npass = wombat-77"),
    ],
)
def test_past_the_effort_for_parsing_lines_that_name_a_secret_still_count(learn_folder, name, text):
    redacted = learn_folder({"a.txt": "1", name: text}, 1, 1 << 20).redact("wombat-77 keywords:")
    assert redacted.startswith("[redacted:") and redacted.endswith("] keywords:")


def test_the_words_of_bulk_data_are_left_alone():
    people = json.dumps([{"id": f"p{number}", "city": "London"} for number in range(400)])
    assert learned("people.json", people).redact("London") == "London"


def test_highlighting_does_not_hide_a_secret():
    assert learned(".env", "TOKEN=abc-123-xyz\n").redact("abc-\x1b[01;31m\x1b[K123\x1b[m-xyz") == "[redacted:TOKEN]"


def test_escaped_spellings_are_blanked():
    redactor = learned(".env", "PASSWORD='p@ss\"wörd'\n")
    assert redactor.redact('p@ss\\"w\\u00f6rd p%40ss%22w%C3%B6rd') == "[redacted:PASSWORD] [redacted:PASSWORD]"


def test_only_a_real_placeholder_counts_as_one():
    redactor = learned(".env", "TOKEN=abc-123-xyz\n")
    assert redactor.holds_placeholder("x = '[redacted:TOKEN]'")
    assert not redactor.holds_placeholder("Placeholders look like [redacted:NAME].")


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("GITHUB_TOKEN", "x", True),
        ("PGPASSWORD", "x", True),
        ("MYSQL_PWD", "x", True),
        ("openaiApiKey", "x", True),
        ("DATABASE_URL", "postgres://me:pw@db/x", True),
        ("SSHPASS", "x", True),
        ("OPENAI", "sk-proj-abcdefghijklmnop1234", True),
        ("SQL", "Server=db;Password=wombat-77", True),
        ("PATH", "/opt/secret-tool:/opt/g++/bin", False),
        ("CFLAGS", "-DTOKEN=5", False),
        ("PWD", "/src", False),
        ("GIT_AUTHOR_NAME", "Me", False),
        ("TOKENIZERS_PARALLELISM", "false", False),
    ],
)
def test_which_variables_look_secret(name, value, secret):
    assert is_secret_variable(name, value) is secret


SECRETS = st.lists(st.text("ab1-", min_size=8, max_size=12).filter(lambda s: len(set(s)) > 1), min_size=1, max_size=4)


@given(SECRETS, st.data(), st.booleans())
def test_no_secret_survives_however_the_stream_is_cut(secrets, data, among_many):
    redactor = Redactor()
    for secret in secrets + [f"filler-{n:05}" for n in range(310 * among_many)]:
        redactor.learn_value("TOKEN", secret)
    text = "".join(data.draw(st.lists(st.sampled_from([*secrets, "a", "b1", " ", "\n"]), max_size=12)))
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=8))), len(text)]
    events = []
    audit = Audit(redactor, None, events.append)
    for index, start in enumerate(cuts[:-1]):
        audit.emit(Text(text[start : cuts[index + 1]]))
    audit.emit(Notice(""))
    streamed = "".join(event.text for event in events)
    assert streamed == redactor.redact(text)
    assert not any(secret in streamed for secret in secrets)
