import json
import zipfile
from datetime import date, datetime

import pytest
from openpyxl import Workbook

from burnish import DataFile, InputError
from burnish.config import EvalSettings
from burnish.experiments.labels import read_labels
from burnish.files.cases import as_case, read_cases
from burnish.files.settings import parse_yaml, read_settings
from tests import world


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def workbook(path, change=None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(path)
    return path


def rewrite_sheet(path, old, new):
    """For what only a spreadsheet program writes."""
    with zipfile.ZipFile(path) as packed:
        parts = {name: packed.read(name) for name in packed.namelist()}
    name = "xl/worksheets/sheet1.xml"
    assert old in parts[name]
    parts[name] = parts[name].replace(old, new)
    with zipfile.ZipFile(path, "w") as packed:
        for name, content in parts.items():
            packed.writestr(name, content)


def test_a_workbook_gives_the_same_cases_as_clean_json(tmp_path):
    clean = [
        {"id": "1", "input": "Two\nlines", "expected": "0.3", "today": "2027-01-02", "pinned": True, "group": "a"},
        {"id": "2", "input": "Code?", "expected": "00420", "today": "2027-01-03", "group": "a"},
        {"id": "3", "input": "Share?", "expected": "7%", "facts": ["x", "y"]},
    ]
    rows = [
        ["Our cases"],
        [],
        [None, " ID", "Input ", "Expected", "Today", "Pinned", "Group", "facts"],
        [None, 1, "Two_x000D_\nlines", 0.1 + 0.2, date(2027, 1, 2), True, "a"],
        [None, 2.0, "Code?", 420, datetime.fromisoformat("2027-01-03 09:30"), False],
        [],
        [None, 3, "Share?", 0.07, None, None, None, '["x", "y"]'],
    ]

    def dress(book):
        sheet = book["Cases"]
        sheet["D5"].number_format, sheet["D7"].number_format = "00000", "0%"
        sheet.merge_cells("G4:G5")
        book["Old"].sheet_state = "hidden"

    path = workbook(tmp_path / "a.xlsx", dress, Notes=[["Read me"]], Cases=rows, Old=[["input"], ["stale"]])
    assert read_cases(path) == read_cases(saved(tmp_path, "a.json", json.dumps(clean)))


def test_of_several_sheets_one_must_be_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", March=[["input"], ["m"]], April=[["input"], ["a"]])
    with pytest.raises(InputError, match=r"'March', 'April' each hold a table.*--sheet"):
        read_cases(path)
    with pytest.raises(InputError, match="Did you mean 'April'"):
        read_cases(DataFile(path, sheet="Aprill"))
    assert [case.text for case in read_cases(DataFile(path, sheet="april"))] == ["a"]


def test_a_formula_counts_by_its_stored_result_and_is_refused_without_one(tmp_path):
    path = workbook(tmp_path / "a.xlsx", S=[["input", "expected"], ["Sum?", "=1+1"]])
    with pytest.raises(InputError, match="sheet 'S', cell B2: its formula has no stored result"):
        read_cases(path)
    rewrite_sheet(path, b"</f><v", b"</f><v>2</v><x")
    assert read_cases(path)[0].expected == "2"


def test_a_sheet_is_read_past_the_size_that_it_declares(tmp_path):
    path = workbook(tmp_path / "a.xlsx", S=[["input", "id"], ["a", "1"], ["b", "2"]])
    rewrite_sheet(path, b'ref="A1:B3"', b'ref="A1"')
    assert [case.id for case in read_cases(path)] == ["1", "2"]


def test_a_faulty_workbook_is_refused_with_the_cause(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", S=[["input", "expected"], ["Sum?", "#DIV/0!"]])
    with pytest.raises(InputError, match="cell B2: it shows the error #DIV/0!"):
        read_cases(path)
    with pytest.raises(InputError, match=r"is not \.xlsx"):
        read_cases(saved(tmp_path, "b.xlsx", "input\na\n"))
    monkeypatch.setattr("burnish.files.workbook.MAX_BYTES", path.stat().st_size)
    with pytest.raises(InputError, match="unpacks to"):
        read_cases(path)


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", "제목\n질문;정답 문장\n어디?;서울\n", "cp949"),
        ("a.txt", "질문\t정답  문장\r\n어디?\t서울\r\n", "utf-16"),
        ("a.csv", '```csv\n질문,"정답\n문장"\n어디?,서울\n```\n', "utf-8"),
        ("a.jsonl", '{"질문": "어디?", "정답 문장": "서울"}\n', "cp949"),
        ("a.json", '{\n"version": 1,\n"cases": [{"질문": "어디?", "정답 문장": "서울"}]\n}', "utf-8"),
    ],
)
def test_other_names_and_encodings_are_read_through_settings(tmp_path, name, text, encoding):
    columns = {"input": "질문", "expected": "정답 문장"}
    file = DataFile(saved(tmp_path, name, text, encoding), encoding=encoding, columns=columns)
    assert read_cases(file) == [as_case({"input": "어디?", "expected": "서울"}, "")]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("input\nCafé\n", {}, r"line 2: the text is not UTF-8.*--encoding"),
        ("input\nCafé\n", {"encoding": "ascii"}, "line 2: the text is not ascii"),
        ("input\na\n", {"encoding": "ansi-ish"}, "no such encoding"),
        ("question\na\n", {}, "no header row has a column named 'input'.*--column"),
        ("input,answer\na,b\n", {"columns": {"expected": "anser"}}, "Did you mean 'answer'"),
        ("task,input\na,b\n", {"columns": {"input": "task"}}, "has its own 'input'"),
        ("input,today\na,01/02/2026\n", {}, "line 2, 'today': '01/02/2026' is ambiguous.*--dates"),
        ("input,today\na,01/14/2026\n", {"dates": "day-first"}, "not a day-first date"),
        ("input,today\na,46401\n", {}, "count of days"),
        ("input,today\na,March 2026\n", {}, "is not a date"),
    ],
)
def test_what_is_unclear_is_refused_with_the_way_out(tmp_path, text, settings, message):
    with pytest.raises(InputError, match=message):
        read_cases(DataFile(saved(tmp_path, "a.csv", text, "cp1252"), **settings))


@pytest.mark.parametrize(
    ("written", "dates", "day"),
    [
        *((written, None, "2027-01-14") for written in ("14/01/2027", "1/14/2027", "14.01.2027", "2027/1/14")),
        *((written, None, "2027-01-14") for written in ("Thu, 14 Jan 2027", "January 14, 2027", "2027년 1월 14일")),
        ("01/02/2026", "day-first", "2026-02-01"),
        ("01/02/2026", "month-first", "2026-01-02"),
        ("1/2/26", "month-first", "2026-01-02"),
        ("14-Jan-27", "day-first", "2027-01-14"),
        ("2026. 1. 2.", "day-first", "2026-01-02"),
    ],
)
def test_a_date_is_the_same_in_any_spelling(tmp_path, written, dates, day):
    row = {"input": "a", "Today": written, "sources": [{"Text": "b", "Date": written}]}
    (case,) = read_cases(DataFile(saved(tmp_path, "a.jsonl", json.dumps(row)), dates=dates))
    assert (case["today"], case.sources[0].date) == (day, day)


@pytest.mark.parametrize("written", ["01/02/2026", "March 2026", "2026-03-05 09:30"])
def test_a_source_s_date_that_is_not_just_one_day_stays_as_written(written):
    assert as_case({"input": "a", "sources": [{"text": "b", "date": written}]}, "").sources[0].date == written


def test_a_title_that_is_a_column_s_name_is_not_the_header(tmp_path):
    text, book = saved(tmp_path, "a.csv", "Input\nid,input\n1,a\n"), [["Input"], ["id", "input"], [1, "a"]]
    for path in (text, workbook(tmp_path / "a.xlsx", S=book)):
        assert [(case.id, case.text) for case in read_cases(path)] == [("1", "a")]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.xlsx"])
def test_a_log_is_imported_through_the_same_settings(workspace, cli, tmp_path, name):
    texts = {"a.csv": "Frage;Antwort\nWo?;In Köln.\n", "a.jsonl": '{"Frage": "Wo?", "Antwort": "In Köln."}\n'}
    rows = [["Frage", "Antwort"], ["Wo?", "In Köln."]]
    path = saved(tmp_path, name, texts[name], "cp1252") if name in texts else workbook(tmp_path / name, S=rows)
    options = "--encoding", "cp1252", "--column", "input=Frage", "--column", "output=Antwort"
    assert cli("import", path, "--skill", world.SKILL, "--json", *options).json["imported"] == 1
    (trace,) = workspace.traces(world.SKILL)
    assert (trace.case.text, trace.attempts[0].draft.output) == ("Wo?", "In Köln.")


def test_a_header_may_spell_our_fields_with_spaces(tmp_path):
    (case,) = read_cases(saved(tmp_path, "a.csv", "Input,Expected Tools\na,search\n"))
    assert case.fields == {"expected_tools": [{"name": "search"}]}


@pytest.mark.parametrize(
    ("written", "weights"),
    [
        (["1,5", "2", "1,250", "1.250,5", "0,125"], [1.5, 2, 1.25, 1250.5, 0.125]),
        (["1,5", "1.250"], [1.5, 1250]),
        (["1.5", "1,250", "1e2"], [1.5, 1250, 100]),
        (["1.250", "2"], [1.25, 2]),
        (["1,250", "2"], None),
    ],
)
def test_a_weight_may_have_a_decimal_comma(tmp_path, written, weights):
    path = saved(tmp_path, "a.csv", "output;label;weight\n" + "".join(f"a;pass;{weight}\n" for weight in written))
    if weights:
        assert [label.weight for label in read_labels(path)] == weights
    else:
        with pytest.raises(InputError, match=r"line 2: '1,250' could be 1250 or 1\.25"):
            read_labels(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("threshold: 0,7\nchecks: [{kind: slop}]", "line 1: threshold: YAML writes decimals with a point"),
        ("checks: [{kind: slop, weight: 0,5}]", "YAML writes decimals with a point"),
        ("checks:\n\t- kind: slop", "line 2.*Indent with spaces"),
        ("threshold:\xa00.7\nretries: 2", "no-break space"),
        ("checks: [{kind: slop}]\ncases: {dates: european}", "line 2: cases.dates: .*'day-first' or 'month-first'"),
    ],
)
def test_a_slip_in_yaml_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_settings(saved(tmp_path, "eval.yaml", text), EvalSettings)


def test_nesting_is_allowed_up_to_the_stated_limit():
    def nested(levels):
        return '{"input": "a", "x": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"

    assert as_case(json.loads(nested(100)), "").fields["x"] == parse_yaml(nested(100), "")[0]["x"]
    with pytest.raises(InputError, match="The limit is 100 levels"):
        as_case(json.loads(nested(101)), "")
    with pytest.raises(InputError, match="The limit is 100 levels"):
        parse_yaml(nested(101), "")


def test_eval_yaml_says_how_to_read_the_cases_for_every_command(workspace, cli):
    world.eval_file(workspace, "cases.jsonl").unlink()
    rows = [["Venue", "split"], [world.INPUT, "val"]]
    path = workbook(world.eval_file(workspace, "cases.xlsx"), Old=rows[:1], New=rows)
    with world.eval_file(workspace).open("a") as settings:
        settings.write("cases: {sheet: New, columns: {input: Venue}}\n")
    assert cli("eval", world.SKILL, "--json").json["total"] == 1
    assert len(cli("run", world.SKILL, "--cases", path, "--json").rows) == 1
    assert [trace.case.text for trace in workspace.traces(world.SKILL)] == [world.INPUT]


def test_commands_take_the_settings_of_a_file_that_they_name(workspace, cli, tmp_path):
    text = "Lieu;Réponse;Avis;today\nname[Café];Café.;pass;01/02/2026\nname[Été];A charming place.;fail;\n"
    path = saved(tmp_path, "rows.csv", text, "cp1252")
    options = "--json", "--encoding", "cp1252", "--dates", "day-first", "--column", "input=Lieu"
    cli("run", world.SKILL, "--cases", path, *options)
    asked = {trace.case.text: trace.case.get("today") for trace in workspace.traces(world.SKILL)}
    assert asked == {"name[Café]": "2026-02-01", "name[Été]": None}
    options += "--column", "output=réponse"
    assert [row["verdict"] for row in cli("score", world.SKILL, path, *options).rows] == ["pass", "fail"]
    measured = cli("calibrate", world.SKILL, "--labels", path, *options, "--column", "label=Avis").json
    assert (measured["labels"], measured["judge"]["agreement"]["value"]) == (2, 1)
    assert "FIELD=NAME" in cli("score", world.SKILL, path, "--column", "Lieu").err
