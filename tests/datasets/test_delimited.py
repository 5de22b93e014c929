import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.datasets.delimited import parse_number, read_delimited
from qd_middleware.reporting.spreadsheet import write_csv
from qd_middleware.util.errors import QdError
from qd_middleware.util.text_files import read_lines

ROWS = [["1", "wind, cost of"], ["2", "café"]]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def cells(table):
    return [row.cells for row in table.rows]


@pytest.mark.parametrize("wanted", [(), (["id"], ["query"])])
@pytest.mark.parametrize(
    "text",
    [
        'id,query\n1,"wind, cost of"\n2,café',
        "id\tquery\n1\twind, cost of\n2\tcafé\n",
        '"id"\t"query"\n"1"\t"wind, cost of"\n"2"\t"café"\n',
        "\ufeffID;Query\r\n1;wind, cost of\r\n;\r\n2;café\r\n",
        "sep=;\nid;query\n1;wind, cost of\n2;café\n",
        'My export,\n\nid, query\n1, "wind, cost of"\nid, query\n2, café\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, text, wanted):
    table = read_delimited(saved(text), *wanted)
    assert table.column("query") == 1
    assert cells(table) == ROWS


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("row", [["a\nb", "1"], ["1", 'say "a"\nor\nb'], ["a\nb", "c\nd"]])
def test_a_spreadsheets_cell_may_hold_line_breaks(saved, delimiter, row):
    text, rows = io.StringIO(), [row, ["2", "last"]]
    csv.writer(text, delimiter=delimiter).writerows([["id", "query"], *rows])
    assert cells(read_delimited(saved(text.getvalue()), ["id"], ["query"])) == rows


def test_stray_quotes_in_a_tsv_do_not_join_its_rows(saved):
    table = read_delimited(saved('id\tquery\n1\t"wind\n2\tscreen 27"\n3\t"sun\n'))
    assert cells(table) == [["1", '"wind'], ["2", 'screen 27"'], ["3", '"sun']]


def test_gzip_is_read(saved):
    path = saved(gzip.compress("1\twind, cost of\n2\tcafé\n".encode()), "table.tsv.gz")
    assert cells(read_delimited(path, ["id"])) == ROWS


def test_a_gzip_file_cut_short_is_refused(saved):
    with pytest.raises(QdError, match="not a whole gzip file"):
        list(read_lines(saved(gzip.compress(b"a\n" * 100)[:-9], "lines.gz")))


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_is_refused_with_its_line(saved, encoding, line):
    with pytest.raises(QdError, match=f"run.trec:{line}: not UTF-8"):
        list(read_lines(saved("plain\ncafé\n".encode(encoding), "run.trec")))


def test_quotes_in_a_tsv_file_belong_to_the_query(saved):
    table = read_delimited(saved('1\t"solar panel"\n2\t"half open\n3\t27" screen\n'), ["id"])
    assert [row[1] for row in cells(table)] == ['"solar panel"', '"half open', '27" screen']


def test_a_search_for_a_columns_name_is_not_the_header(saved):
    assert len(cells(read_delimited(saved("1\tsolar\n2\tquery\n"), ["query"]))) == 2


def test_an_unquoted_separator_is_refused(saved):
    with pytest.raises(QdError, match=":3: expected 2 cells, found 3"):
        cells(read_delimited(saved("id,query\n1,sun\n2,wind, cost of\n"), ["id"]))


def test_an_open_quote_is_refused(saved):
    with pytest.raises(QdError, match=":2: a quote is not closed"):
        cells(read_delimited(saved('id,query\n1,"sun\n2,wind\n'), ["id"]))


def test_lenient_reading_goes_on_after_an_open_quote(saved):
    table = read_delimited(saved('id,query\n1,"sun\n2,wind\n'), ["id"], lenient=True)
    assert list(table.rows) == [(2, []), (3, ["2", "wind"])]


def test_decimal_commas_are_read(saved):
    table = read_delimited(saved("topic;ap\n1;0,125\n2;0,5\n"))
    assert [table.number(row, 1) for row in table.rows] == [0.125, 0.5]


@pytest.mark.parametrize("text", ["1,234", "nan", "inf", "", "about 2"])
def test_a_doubtful_number_is_refused(text):
    with pytest.raises(QdError, match="here"):
        parse_number(text, "here")


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "out.csv", ["query", "gain"], [["=1+1", -0.5], ["\t@SUM(A1)", 1]])
    rows = list(csv.reader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert rows[1:] == [["'=1+1", "-0.5"], ["'@SUM(A1)", "1"]]


@given(st.lists(st.text('ab,;|"\t\n=é ', min_size=1).map(str.strip).filter(bool), min_size=1))
def test_a_written_table_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "out.csv"
    write_csv(path, ["id", "query"], enumerate(texts))
    assert [row[1] for row in cells(read_delimited(path, ["id"], ["query"]))] == texts
