"""Files as people save them give the right result."""

import json

import openpyxl
import pytest

from qd_middleware.datasets.documents import Document, read_documents
from qd_middleware.datasets.qrels import read_qrels
from qd_middleware.util.errors import QdError

SHEET = [["query", "docid", "rating"], ["café table", 17, 3], ["café table", "d2", 0]]
QRELS = {"café table": {"17": 3, "d2": 0}}


def as_text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\r\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "delimiter", "encoding"),
    [("r.csv", ",", "utf-8-sig"), ("r.csv", ";", "cp1252"), ("r.txt", "\t", "utf-16")],
)
def test_ratings_are_read_in_each_of_excels_text_formats(tmp_path, name, delimiter, encoding):
    (tmp_path / name).write_bytes(as_text(SHEET, delimiter).encode(encoding))
    assert read_qrels(tmp_path / name).qrels == QRELS


def test_an_encoding_that_had_to_be_assumed_is_named(tmp_path, capsys):
    (tmp_path / "r.csv").write_bytes(as_text(SHEET).encode("cp1252"))
    read_qrels(tmp_path / "r.csv")
    assert "read as windows-1252" in capsys.readouterr().err


def test_ratings_are_read_from_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Ratings for May"], [], *SHEET, ["unrated", "d3"]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "r.xlsx")
    assert read_qrels(tmp_path / "r.xlsx").qrels == QRELS


def test_a_damaged_workbook_is_named(tmp_path):
    (tmp_path / "r.xlsx").write_text(as_text(SHEET))
    with pytest.raises(QdError, match=r"r\.xlsx: not a readable workbook"):
        read_qrels(tmp_path / "r.xlsx")


def test_rows_without_a_rating_are_skipped(tmp_path):
    (tmp_path / "r.csv").write_text(as_text([*SHEET, ["lamp", "d4", "N/A"], ["rug"]]))
    assert read_qrels(tmp_path / "r.csv").qrels == QRELS


def test_a_row_with_another_separator_is_not_taken_for_an_unrated_one(tmp_path):
    (tmp_path / "r.csv").write_text(as_text([*SHEET, ["lamp;d4;2"]]))
    with pytest.raises(QdError, match=":4: expected 3 cells"):
        read_qrels(tmp_path / "r.csv")


def documents_of(folder, *records):
    (folder / "corpus.jsonl").write_text("\n".join(map(json.dumps, records)))
    return list(read_documents(folder / "corpus.jsonl"))


def test_an_abstract_is_kept_beside_the_body_and_not_repeated(tmp_path):
    first = {"id": "1", "body": "Long.", "abstract": "Short."}
    second = {"id": "2", "body": "Short. Long.", "abstract": "Short."}
    texts = [each.text for each in documents_of(tmp_path, first, second)]
    assert texts == ["Short.\n\nLong.", "Short. Long."]


def test_langchains_chunks_of_one_source_stay_apart(tmp_path):
    chunks = [{"id": None, "page_content": text, "metadata": {"source": "a.pdf"}} for text in "xy"]
    expected = [Document("a.pdf#1", "", "x"), Document("a.pdf#2", "", "y")]
    assert documents_of(tmp_path, *chunks) == expected


def test_a_folder_of_markdown_is_a_document_a_page(tmp_path, capsys):
    (tmp_path / "guide").mkdir()
    (tmp_path / "guide" / "a.md").write_text("# Install\n\nRun it.\n")
    (tmp_path / "guide" / "b.md").write_text('---\ntitle: "Upgrade"\n---\nRun it again.')
    (tmp_path / "notes.md").write_text("No heading.")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\0")
    assert list(read_documents(tmp_path)) == [
        Document("guide/a.md", "Install", "Run it."),
        Document("guide/b.md", "Upgrade", "Run it again."),
        Document("notes.md", "notes", "No heading."),
    ]
    assert "logo.png" in capsys.readouterr().err
