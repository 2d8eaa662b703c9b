import csv

import numpy as np
import openpyxl
import pytest

from jaxfrag.formats import delimited, reading, tables
from jaxfrag.formats.tables import read_table

COLUMNS = ["town", "pga_g", "n"]
CLEAN = "town,pga_g,n\n007,0.159,3\nNA,1.125,1200\nSan Pio,0.05,2\n"
ROWS = [["007", 0.159, 3], ["NA", 1.125, 1200], ["San Pio", 0.05, 2]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAME_TABLE = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r").strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": "# " + CLEAN.replace(",", "   ").replace("San Pio", '"San Pio"'),
    "padded": CLEAN.replace(",", " , ").replace("San ", "San\xa0"),
    "decimal comma": EUROPEAN,
    "quoted decimal comma": 'town,pga_g,n\n007,"0,159",3\nNA,"1,125",1200\nSan Pio,"0,05",2\n',
    "grouped": EUROPEAN.replace("1200", "1\xa0200"),
    "exponent": CLEAN.replace("1.125", "1.125E+00"),
    "declared": "sep=;\n" + EUROPEAN,
    "titles": 'Survey of "2009", first pass\nYear,2009\n\n' + CLEAN,
    "padded title": "Survey;;\n;;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n  \n,,\nNA") + ",,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n", 1),
}


@pytest.mark.parametrize("columns", [COLUMNS, ()], ids=["named", "unnamed"])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_other_ways_of_saving_give_the_same_table(saved, form, columns):
    table = read_table(saved(SAME_TABLE[form]), columns)
    assert list(table.columns) == COLUMNS
    assert table.values.tolist() == ROWS


def test_headings_match_in_other_spellings_but_not_other_units(saved):
    assert read_table(saved("TOWN ,PGA (g)\na,1\n"), ["town", "pga_g"])["pga_g"].tolist() == [1]
    with pytest.raises(ValueError, match=r"no column 'pga_g'.*PGA \(%g\)"):
        read_table(saved("town,PGA (%g)\na,1\n"), ["town", "pga_g"])


def test_the_index_holds_the_files_line_numbers(saved):
    table = read_table(saved('Title\n\na,b\n1,"x\ny"\n\n2,z\n'), ["a"])
    assert (table.index.name, table.index.tolist()) == ("line", [4, 7])
    assert table["b"].tolist() == ["x y", "z"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("a,b\n1,2\n3\n", "line 3 has 1 cells"),
        ("a,b\n1,2\n0,5,1\n", "line 3 has 3 cells"),
        ("a,b,note\n1,2,\n0,5,1,\n", "line 3 has 4 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote"),
        ('a,b,note\n1,2,"\n3,4,x\n5,6,"\n', "line 2: a lone quote"),
        ("0.1,2\na,b\n1,2\n", "line 1 looks like data"),
        ("a,b,c\n1,2,x\n3,4,y\n4,6,Total\n", "line 4 holds the total"),
        ("a;b\n0,5;1\n0.25;2\n", "line 2.*'0,5', but also '0.25'"),
        ('a,b\n0.5,"1,234"\n', "line 2.*'b'.*1.234 or 1234.*decimal="),
        ("a;b\n1,234;1\n", "line 2.*'a'.*1.234 or 1234"),
        ("a;b\n1.234;1\n", "line 2.*'a'.*1.234 or 1234"),
        ("a;b\n0,5;1.200\n", "line 2.*'b'.*1.200 or 1200"),
        ("a,b,b\n1,2,3\n", "2 columns named 'b'"),
        ("a,b\n", "no rows below"),
        ("\n", "empty"),
        ("a,b\n1,é\n".encode("latin-1"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_doubtful_files_are_refused_with_the_place(saved, text, message):
    with pytest.raises(ValueError, match=r"table\.csv: .*" + message):
        read_table(saved(text), ["a", "b"])


def test_decimal_settles_an_ambiguous_number_but_cannot_contradict_the_file(saved):
    path = saved("a;b\n1,234;2\n")
    assert read_table(path, decimal=",")["a"].tolist() == [1.234]
    assert read_table(path, decimal=".")["a"].tolist() == [1234]
    with pytest.raises(ValueError, match="no number with decimal=','"):
        read_table(saved("a;b\n0.5;2\n"), decimal=",")


def test_a_table_without_a_header_loses_no_row(saved):
    with pytest.raises(ValueError, match="needs a header"):
        read_table(saved("0.1,2\n0.2,3\n"))


@pytest.mark.parametrize(
    "module, limit, value", [(tables, "MOST_CELLS", 8), (delimited, "MOST_LINE_LENGTH", 14)]
)
def test_tables_past_a_limit_are_refused(saved, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(ValueError, match=f"limit of {value}"):
        read_table(saved(CLEAN))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reading.MOST_BYTES + 1)
    with pytest.raises(ValueError, match="limit is 256 MiB"):
        read_table(tmp_path / "huge.csv")


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_read_back_as_written(tmp_path, seed):
    random = np.random.default_rng(seed)
    mark, separator = random.choice([".", ","]), random.choice([",", ";", "\t"])
    labels = random.choice(["None", "a;b", 'x "y"', "c, d", "1.10", "é", "=1+1"], 300).tolist()
    values = (random.normal(size=300) * 10.0 ** random.integers(-7, 7, 300)).tolist()
    with (tmp_path / "t.txt").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=str(separator), quoting=int(random.integers(2)))
        writer.writerows([["A title"], []] * int(random.integers(2)) + [["label", "value"]])
        writer.writerows(zip(labels, (repr(x).replace(".", mark) for x in values), strict=True))
    table = read_table(tmp_path / "t.txt", ["label", "value"], text=["label"])
    assert (table["label"].tolist(), table["value"].tolist()) == (labels, values)


def test_a_workbook_gives_the_sheet_that_has_the_columns(tmp_path):
    rows = [["Survey"], [], [None, *COLUMNS], *([None, *row] for row in ROWS)]
    rows[3][2] = "0,159"
    table = read_table(workbook(tmp_path / "t.XLSX", notes=[["By us"]], data=rows), COLUMNS)
    assert table.values.tolist() == ROWS
    assert (table.index.name, table.index.tolist()) == ("row", [4, 5, 6])


def test_two_fitting_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "t.xlsx", north=[COLUMNS, ROWS[0]], south=[COLUMNS, ROWS[1]])
    with pytest.raises(ValueError, match=r"\['north', 'south'\].*sheet="):
        read_table(path, COLUMNS)
    for sheet in ("South", 2):
        assert read_table(path, COLUMNS, sheet=sheet).values.tolist() == ROWS[1:2]
    with pytest.raises(ValueError, match="no sheet 'east'"):
        read_table(path, COLUMNS, sheet="east")


def test_cut_and_old_workbooks_are_refused(tmp_path, saved):
    whole = workbook(tmp_path / "t.xlsx", data=[COLUMNS, *ROWS]).read_bytes()
    with pytest.raises(ValueError, match=r"not a whole \.xlsx"):
        read_table(saved(whole[:2000], "cut.xlsx"))
    with pytest.raises(ValueError, match=r"Save the table as \.xlsx"):
        read_table(saved(whole, "old.xls"))
