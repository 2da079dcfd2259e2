import pytest

from burnish import InputError
from burnish.files.cases import read_cases
from burnish.files.settings import parse_yaml

CLEAN = '{"id": "1", "input": "Café, near", "facts": ["a", "b"], "split": "val"}\n{"id": "2", "input": "Two\\nlines"}\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.jsonl", "\ufeff" + CLEAN.replace("}\n", "}\r\n\r\n")),
        ("cases.json", "[" + CLEAN.replace("}\n{", "},\n{") + "]"),
        ("cases.jsonl", CLEAN.replace('"1"', "1").replace('"input"', '"Input"').replace('"val"', '"Validation"')),
        ("cases.csv", 'id,input,facts,split\n1,"Café, near","[""a"", ""b""]",val\n2,"Two\nlines",,\n'),
        ("cases.csv", 'id,input,facts,split\r\n1,"Café, near","[""a"", ""b""]",val\r\n2,"Two\r\nlines",,\r\n'),
        (
            "cases.csv",
            '\ufeffOur cases\n\n ID ; Input ;facts;split\n1;Café, near;"[""a"", ""b""]";val\n;;;\n2;"Two\nlines"\n',
        ),
        ("cases.tsv", 'id\tinput\tfacts\tsplit\n1\tCafé, near\t["a", "b"]\tval\n2\t"Two\nlines"\t\t\n'),
    ],
    ids=["bom and crlf", "array", "spellings", "csv", "windows csv", "spreadsheet", "tsv"],
)
def test_a_file_as_people_save_it_gives_the_same_cases(tmp_path, name, text):
    (tmp_path / "clean.jsonl").write_bytes(CLEAN.encode())
    (tmp_path / name).write_bytes(text.encode())
    assert read_cases(tmp_path / name) == read_cases(tmp_path / "clean.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"input,facts\none, two,three\n", "line 2: 3 cells under 2 columns"),
        ("a.csv", b'input\n"open\nmore\n', "line 2: a double quote is unbalanced"),
        ("a.csv", b"question\nWhy?\n", "no header row has a column named 'input'"),
        ("a.csv", b"input\nCaf\xe9\n", "line 2: the text is not UTF-8"),
        ("a.jsonl", b'{"input": "a", "input": "b"}', "'input' is given twice"),
        ("a.jsonl", b'{"id": 1, "input": "a"}\n{"id": 1, "input": "b"}', "line 2: the id '1' is already used"),
        ("a.jsonl", b'{"input": [{"role": "assistant", "content": "a"}]}', "must end with the user's turn"),
        ("a.jsonl", b'{"input": "a", "x": ' + b"[" * 100_000, "nested too deeply"),
        ("a.jsonl", b'{"input": "' + b"a" * 4_000_001 + b'"}', "the limit is 4,000,000"),
        ("a.jsonl", b"\n", "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_file_gets_a_message_with_the_place_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cases(tmp_path / name)


def test_yaml_that_expands_without_end_is_refused():
    text = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
    with pytest.raises(InputError, match="expands to more than"):
        parse_yaml(text, "eval.yaml")


def test_a_table_s_cells_may_hold_a_conversation_and_a_json_answer(tmp_path):
    (tmp_path / "a.csv").write_text('input;expected\n[{"role": "user", "content": "Hi"}];{"a": 1}\n[1] is text;007\n')
    told = [(case.text, case.expected) for case in read_cases(tmp_path / "a.csv")]
    assert told == [("Hi", {"a": 1}), ("[1] is text", "007")]
