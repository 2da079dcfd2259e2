import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burnish import InputError, Judge
from burnish.records import Edit
from burnish.skills.document import SkillFile, find_skills
from burnish.skills.edits import EditError, apply_edits
from burnish.skills.examples import split_examples
from burnish.skills.guards import Guards
from burnish.skills.privacy import Privacy

RULE = Edit("add", "body", "checks", "Be brief, always.")
SEED = """\
Greet {name} and read [the guide](docs/guide.md).

<!-- burnish:freeze -->
Never give legal advice.
<!-- /burnish:freeze -->

```sh
make check
```

| a | b |
|---|---|
| 1 | 2 |

## Legal

All rights kept.
"""


def apply_edit(text, edit):
    return apply_edits(text, [edit])


def only_inserts(before, after):
    shared = next((at for at, byte in enumerate(before) if after[at] != byte), len(before))
    return len(after) > len(before) and after.endswith(before[shared:])


def test_real_skills_are_written_back_byte_for_byte_outside_an_edit(reference_data):
    paths = sorted((reference_data / "skills").rglob("SKILL.md"))
    assert len(paths) > 20
    assert len(find_skills([reference_data / "skills"])) == len({path.parent.name for path in paths})
    guards = Guards(max_chars=1_000_000)
    for path in paths:
        content = path.read_bytes()
        skill = SkillFile.parse(content, path)
        assert skill.with_components(skill.components) == content
        Guards().check_seed({"body": skill.body})
        for edit in (RULE, Edit("example", "body", "examples", "Two\nlines.", "An input")):
            edited = apply_edit(skill.body, edit)
            assert only_inserts(content, skill.with_components({"body": edited})), path
            assert guards.refusal({"body": skill.body}, {"body": edited}) is None, path


def test_a_byte_order_mark_and_windows_line_ends_are_kept():
    content = b"\xef\xbb\xbf---\r\nname: a\r\n---\r\nGreet.\r\n"
    skill = SkillFile.parse(content, "SKILL.md")
    edited = skill.with_components({"body": apply_edit(skill.body, RULE)})
    assert edited == content + b"\r\n## Rules\r\n\r\n- Be brief, always.\r\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Greet.", "line 1: a skill starts with YAML frontmatter"),
        (b"---\nname: a\nb: [\n---\nGreet.", "line 4: not valid YAML"),
        (b"---\nname: a\n---\n\n", "no instructions"),
        (b"---\nname: a\n---\nCaf\xe9", "line 4: the text is not UTF-8"),
    ],
)
def test_a_broken_skill_is_explained(content, message):
    with pytest.raises(InputError, match=message):
        SkillFile.parse(content, "SKILL.md")


@pytest.mark.parametrize(
    ("old", "new", "refusal"),
    [
        ("legal advice", "advice", "frozen"),
        ("All rights", "No rights", "frozen"),
        ("{name}", "them", "placeholder {name}"),
        ("Greet", "Greet {{title}}", "placeholder {{title}}"),
        ("make check", "make", "code block"),
        ("| 1 | 2 |\n", "", "table"),
        ("[the guide](docs/guide.md)", "the guide", "link"),
        ("Greet", "Run !`id` and greet", "inline shell"),
        ("Greet", "See https://example.com and greet", "adds a URL"),
        ("Greet", "Greet " + "warmly " * 200, "the cap is 1,000"),
    ],
)
def test_a_guard_refuses_damage(old, new, refusal):
    guards = Guards(max_chars=1000, frozen_sections=("Legal",))
    assert refusal in guards.refusal({"body": SEED}, {"body": SEED.replace(old, new)})


def test_the_user_can_allow_a_change():
    assert Guards(allow=("change_code",)).refusal({"body": SEED}, {"body": SEED.replace("make check", "make")}) is None


def test_a_skill_over_the_cap_may_change_but_not_grow():
    guards = Guards(max_chars=10)
    assert guards.refusal({"body": SEED}, {"body": SEED.replace("Greet", "Hail")}) is None
    assert "cap" in guards.refusal({"body": SEED}, {"body": SEED.replace("Greet", "Welcome")})


def test_a_rule_is_not_added_inside_frozen_text():
    seed = "Greet.\n\n<!-- burnish:freeze -->\n## Rules\n\n- Be fair.\n<!-- /burnish:freeze -->\n"
    assert Guards().refusal({"body": seed}, {"body": apply_edit(seed, RULE)}) is None


def test_replace_and_delete_touch_only_their_text():
    text = "Greet.\n\n- Be long.\n- Be fair.\n"
    assert apply_edit(text, Edit("replace", "body", "reflector", "short", "long")) == text.replace("long", "short")
    assert apply_edit(text, Edit("delete", "body", "reflector", old="Be long.")) == "Greet.\n\n- Be fair.\n"
    with pytest.raises(EditError):
        apply_edit(text, Edit("delete", "body", "reflector", old="Be"))


TEXTS = st.lists(st.sampled_from(["a", "é b", "\n", "```", "## H", "Output: ", "Input:", "\n\n"]), min_size=1).map(
    "".join
)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(TEXTS.filter(str.strip), TEXTS.filter(str.strip)), min_size=1, max_size=3))
def test_worked_examples_are_read_back_as_written(pairs):
    body = "Greet.\n"
    for asked, output in pairs:
        body = apply_edit(body, Edit("example", "body", "examples", output, asked))
    rest, read = split_examples(body)
    assert (rest.strip(), read) == ("Greet.", tuple((asked.strip(), output.strip()) for asked, output in pairs))


@pytest.mark.parametrize(
    ("text", "lifted"),
    [
        ("Mention zebraquartz.", True),
        ("Greet Rose by name.", True),
        ("Quote order 88213.", True),
        ("Write to help@example.com.", True),
        ("Say that my wife has left me today.", True),
        ("김철수 님께 인사하세요.", True),
        ("Margaret needs care.", True),
        ("be kind to john.", True),
        ("Mention the order, and be brief.", False),
        ("Keep it concise, in English and in JSON format.", False),
        ("환불 요청에는 정중하게 답합니다.", False),
        ("Mention Fitzbillies.", False),
    ],
)
def test_text_from_production_is_recognised(text, lifted):
    privacy = Privacy(["name[Fitzbillies]"])
    privacy.add_private(
        ["I am Rose, my wife has left me today. Order 88213 zebraquartz help@example.com Fitzbillies 김철수입니다"]
    )
    privacy.add_private(["Margaret and john: Please Keep the Format concise, in English JSON. 환불 요청을 합니다."])
    assert bool(privacy.lifted(text)) == lifted


def test_a_phrase_that_the_writer_repeats_for_everyone_may_be_quoted():
    privacy = Privacy([])
    privacy.add_drafts("a", ["I hope this email finds you well."])
    assert privacy.lifted('Never write "I hope this email finds you well".')
    for case in "bc":
        privacy.add_drafts(case, ["I hope this email finds you well."])
    assert privacy.lifted('Never write "I hope this email finds you well".') is None


@pytest.mark.parametrize(
    "check",
    [
        {"kind": "regex", "pattern": r"^\p{Lu}"},
        {"kind": "json_schema", "schema": {"$schema": "https://json-schema.org/draft/2020-12/schema"}},
    ],
)
def test_the_guards_accept_a_check_s_own_fix(check):
    judge = Judge([check])
    fixed = f"Greet. {judge('x', 'no').findings[0].fix}"
    assert Guards().refusal({"body": "Greet."}, {"body": fixed})
    assert Guards().refusal({"body": "Greet."}, {"body": fixed}, judge.wording) is None
