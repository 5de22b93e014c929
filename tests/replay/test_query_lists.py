"""Lists and tables of queries."""

import pytest

from qd_middleware.replay.entries import Click, LoggedSearch
from qd_middleware.replay.log import query_texts, read_log
from qd_middleware.util.errors import QdError

TEXTS = ["solar panel", "paris, france", "wind"]


@pytest.fixture
def save(tmp_path):
    def save(content, name="queries.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "solar panel\n\nparis, france\r\n wind "),
        ("q.txt", "\ufeffQuery\nsolar panel\nparis, france\nwind\n"),
        ("q.csv", 'Top searches\n\nquery\nsolar panel\n"paris, france"\nwind\n'),
        ("q.tsv", "1\tsolar panel\n2\tparis, france\n3\twind\n"),
        ("q.tsv", "solar panel\t9\nparis, france\t3\nwind\t1\n"),
        ("q.csv", 'q1,solar panel\nq2,"paris, france"\nq3,wind\n'),
        ("q.csv", "Report;\n;\nUser;Search Term\nan;solar panel\nbo;paris, france\ncy;wind\n"),
        ("q.csv", 'query,docid,rating\nsolar panel,a,3\nsolar panel,b,\n"paris, france",,\nwind,,'),
        ("q.tsv", "id\tkw\n1\tsolar panel\n2\tparis, france\n3\twind\n4\t\n"),
        ("q.csv", "query;count\nsolar panel;1\nparis, france;2e1\nwind;3\nTotal;24\n"),
        ("q.jsonl", '{"text": "solar panel"}\n{"text": "paris, france"}\n{"text": "wind"}'),
        ("q.json", '["solar panel", "paris, france", "wind"]'),
    ],
)
def test_each_layout_gives_the_same_queries(save, name, content):
    assert list(query_texts(save(content, name))) == TEXTS


def test_a_list_keeps_quotes_and_commas(save):
    lines = ['"solar panel"', 'a 12" pizza, large', "{braces}", "[new] shoes", "paris, 2024"]
    assert list(query_texts(save("\n".join(lines), "q.txt"))) == lines


def test_two_columns_of_words_need_a_choice(save):
    path = save("ann\tsolar panel\nbob\twind\n", "q.tsv")
    with pytest.raises(QdError, match="--column"):
        list(read_log(path))
    assert [each.text for each in read_log(path, column="2")] == ["solar panel", "wind"]


def test_a_column_can_be_named(save):
    path = save("id,kw\n1,wind\n")
    assert [each.text for each in read_log(path, column="KW")] == ["wind"]
    with pytest.raises(QdError, match='no column is named "word"'):
        list(read_log(path, column="word"))


def test_counts_are_read_as_spreadsheets_write_them(save):
    path = save("query;count\na;1.234\nb;12,0\nc;1 234 567\n")
    assert [each.count for each in read_log(path)] == [1234, 12, 1234567]


def test_bad_rows_are_counted_and_the_rest_is_read(save):
    path = save(b'query,count\n"open,1\nfine,1\ncaf\xe9,1\na,b,1\nx,many\n,1\nlast,1\n')
    entries = list(read_log(path))
    assert [each.text for each in entries if isinstance(each, LoggedSearch)] == [
        "fine",
        "café",
        "last",
    ]
    assert [each.place[-1] for each in entries if not isinstance(each, LoggedSearch)] == list(
        "2567"
    )


def test_a_table_can_hold_clicks(save):
    search, click, _ = read_log(save("query,clicked_id\nwind,d7\nsun,\n"))
    assert click == Click(search.id, "d7")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.jsonl", '{"query": "solar panel", "count": 1200}\n{"query": "wind", "count": 12}'),
        ("q.csv", 'Search term,Total unique searches\nsolar panel,"1,200"\nwind,12'),
        ("q.csv", "Site search,May\nquery,count\nsolar panel,1200\nwind,12"),
        ("q.txt", "   1200 solar panel\n     12 wind\n"),
    ],
)
def test_counts_are_read(save, name, content):
    counts = {each.text: each.count for each in read_log(save(content, name))}
    assert counts == {"solar panel": 1200, "wind": 12}


def test_numbers_under_an_unknown_name_are_pointed_out(save, capsys):
    path = save("Bericht,Mai\nBegriff,Anzahl\nsolar panel,1200\nwind,12")
    assert list(query_texts(path)) == ["solar panel", "wind"]
    assert "If column 2 holds counts" in capsys.readouterr().err


def test_a_number_before_every_query_is_refused_until_a_header_explains_it(save):
    lines = "12 volt battery\n2 person tent\n6 burner grill"
    with pytest.raises(QdError, match="every line starts with a number"):
        list(read_log(save(lines, "q.txt")))
    assert list(query_texts(save(f"query\n{lines}", "q.txt"))) == lines.split("\n")
