"""Secrets and personal data never reach the ledger, and all else is kept as it was."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from burnish.language.leaks import find_leaks, mask_leaks
from tests import world
from tests.test_import import agent, save, stored, user, uses

TAIL = "q7RzW2" * 4
GITHUB = "ghp" + "_" + "a1B2" * 9
BODY = "\n".join(["MIIE" + "vQ1x" * 15] * 3)
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("**Ｎｏｔｅ** `ﬁle` ½ — ㅋㅠ ", GITHUB, " *ok*"),
        ("", "sk" + "_live_" + TAIL * 3, "."),
        ("token ", "ey" + f"JhbGciOi.eyJzdWIi.{TAIL}", ", then"),
        ("", "xox" + f"b-123-456-{TAIL}", " "),
        ("cat key\n", f"{BEGIN}\n{BODY}\nAb==\n{END}", "\nDone"),
        ("", f"{BEGIN}\n{BODY}", "\n[cut off]"),
        ("tail key\n", f"{BODY}\nAb==\n{END}", "\n"),
        ("postgres://app:", "p@ss!word", "@db.internal/main"),
        ("redis://:", "swordfish", "@cache:6379"),
        ("PORT=80\nexport DB_PASSWORD=", "swordfish", "\r\nMAX_TOKENS=100"),
        ('3|STRIPE_KEY="', "two words", '" # live'),
        ("ACME_LICENCE=", TAIL, "\n"),
        ("aws_secret_access_key = ", TAIL * 2, "\n"),
        ('{"password":"', "hunter" + "2xyz9", '","user":"bob"}'),
        (r'{"out": "A=1\nAPI_TOKEN=', "swordfish", r'\nB=2"}'),
        (r'"{\"password\": \"', "swordfish", r'\"}"'),
        ("Your **password** is `", "Xk7m" + "P2qR9z", "`."),
        ("//registry.internal/:_auth" + "Token=", "npm" + f"_{TAIL}", " and more"),
        ("db:\n  password: ", "swordfish", "\n  user: app"),
        (r'{"out": "POSTGRES_PASSWORD: ', "swordfish", r'\nPORT: 5432"}'),
        ("my password is ", "hunter2", ", thanks"),
        ("The password for staging is ", "Xk7m" + "P2qR9z", "."),
        ("password   = ", "hunter2", "\n"),
        ("비번은 ", "abc123", "입니다"),
        ("machine db login bob password ", "Xk7m" + "P2qR9z", ""),
        ("<password>", "hunter2", "</password>"),
        ("psql --password=", "swordfish", " -h db"),
        ("deploy --token ", TAIL, " --yes"),
        ("mysql -u root -p", "swordfish", " shop"),
        ("curl -s -u admin:", "swordfish", " https://db.internal"),
        ("Server=db;User Id=sa;Password=", "swordfish", ";Encrypt=True"),
        ("Cookie: ", f"theme=dark; sid={TAIL}", "\nAccept: all"),
        ('{"token": "', TAIL, '"}'),
        ('os.environ["ACME_KEY"] = "', TAIL, '"'),
        ("my token is ", TAIL, "."),
    ],
)
def test_all_of_a_secret_is_masked_and_nothing_else(before, secret, after):
    assert mask_leaks(before + secret + after) == f"{before}[secret]{after}"


@pytest.mark.parametrize("before", ["", "call\\n", "\\ubc88\\ud638\\ub294", "전화 "])
@pytest.mark.parametrize("number", ["010-1234-5678", "０１０–１２３４–５６７８", "010-**1234**-5678"])
def test_a_number_is_found_however_it_is_set(before, number):
    assert mask_leaks(f"{before}{number}로") == f"{before}[phone]로"


def test_code_that_only_names_a_secret_is_kept():
    code = (
        "API_KEY=$API_KEY\nTOKEN=${TOKEN}\nrows.sort(key=len)\nKEY = load()\nPATH=/usr/local/lib/python3/site-packages"
    )
    assert mask_leaks(code) == code


@pytest.mark.parametrize(
    "text",
    [
        "MODEL=claude-3-5-sonnet-20241022\nBASE=meta-llama/Llama-3-70B-Instruct\nOUT=build/2026-01-02/results/final",
        "COMMIT=9fceb02d0ae598e95dc970b74767f19372d61af8",
        "SORT_KEY=name PRIMARY_KEY=id HOTKEY=F5 BYPASS=1 MAX_TOKEN=100\nkey=value\nsort_key=name",
        "sk-learn-pipeline-v2-with-gridsearch and hf_hub_download_to_local_dir2(x)",
        'class Login:\n    password: str\n    old_password: Optional[str]\n{"password": "string"}',
        "password: settings.db_password\npassword = sha256(raw)\npassword: ${DB_PASSWORD}\npwd: /home/app2",
        "Hash the password with sha256, or the password argon2id made. Use --password PASSWORD or --token to log in.",
        "docker run -u 1000:1000 app; mysql -u root -p shop; curl -u $USER:$PASS x; call 3 times; up +1.5000000001",
    ],
)
def test_ordinary_text_is_kept(text):
    assert mask_leaks(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("josé@corp.io, o'brien@corp.io, f'ann@corp.io'", "[email], [email], f'[email]'"),
        ("/users?mail=ann%40corp.io&page=2", "/users?mail=[email]&page=2"),
        ('"phone": "4155552671", call me at 07911 123456', '"phone": "[phone]", call me at [phone]'),
        ("+1.415.555.2671", "[phone]"),
    ],
)
def test_contact_details_are_masked_as_people_write_them(text, masked):
    assert mask_leaks(text) == masked


def test_a_doubtful_find_is_masked_but_holds_no_draft():
    text = "Set API_KEY=your_key_here"
    assert (mask_leaks(text), list(find_leaks(text))) == ("Set API_KEY=[secret]", [])


@given(*[st.text('*`\\n"ﬁ½ㄱㅏ가\u1100\u1161é—😀 ', max_size=20)] * 2)
def test_the_text_around_a_find_stays_byte_for_byte(before, after):
    assert mask_leaks(f"{before} ann@corp.io {after}") == f"{before} [email] {after}"


def test_no_part_of_a_trace_keeps_a_secret(workspace, tmp_path):
    password, long_key = "hunter" + "2xyz9", f"{BEGIN}\n{BODY * 20}\n{END}"
    arguments = {"login": {"password": "swordfish"}, "to": {"ann@corp.io": [4111111111111111]}, "run": f"su {password}"}
    messages = [
        *(user(f"My password is {password}"), agent("Noted."), user("Log in")),
        *uses("shell", json.dumps({"error": f"{long_key}\n010-1234-5678"}), **arguments),
        *(agent(f"I used {GITHUB}"), user("That's wrong, I am bob@corp.io"), agent("Sorry.")),
    ]
    rows = [{"session_id": f"+82101234567{last}", "messages": messages} for last in "89"]
    done = workspace.import_traces(save(tmp_path / "a.jsonl", *rows))
    kept = world.stored_bytes(workspace).decode(errors="replace")
    planted = password, "vQ1x", "swordfish", "corp.io", "4111111111", "1234-5678", "a1B2", "82101234567"
    assert [secret for secret in planted if secret in kept] == []
    assert done.masked == {"secret": 10, "email": 4, "card": 2, "phone": 2}
    assert len({trace.case.group for trace in stored(workspace)}) == 2
    assert "I am [email]" in stored(workspace)[1].attempts[0].verdict.feedback
