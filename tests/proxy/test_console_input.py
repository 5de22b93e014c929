import pytest

from qd_middleware.proxy.console_input import PastedSearch, read_pasted
from qd_middleware.util.errors import QdError

BODY = {"size": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"size": 1}', PastedSearch("docs", BODY)),
        ("""'{"size": 1}'""", PastedSearch("docs", BODY)),
        ('"{"size": 1}"', PastedSearch("docs", BODY)),
        (r'"{\"size\": 1}"', PastedSearch("docs", BODY)),
        ('GET /shop/_search {"size": 1}', PastedSearch("shop", BODY)),
        ('POST shop/_count\n{"size": 1}', PastedSearch("shop", BODY, "_count")),
        ("GET _search?q=tea&scroll=1m", PastedSearch("docs", {}, parameters={"q": "tea"})),
        ('GET _search {"a": """say "hi" now"""}', PastedSearch("docs", {"a": 'say "hi" now'})),
        ('"solar panel"', None),
        ("GET well soon", None),
        ("POST snake_case", None),
        ("curl cream", None),
    ],
)
def test_what_is_pasted_is_read(text, expected):
    assert read_pasted(text, "docs") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DELETE /docs", "only _search and _count"),
        ("POST /docs/_delete_by_query {}", "only _search and _count"),
        ("POST /docs/_doc/_search {}", "only _search and _count"),
        ("GET /docs/_search {oops", "not valid JSON"),
        ("GET /docs/_search [1]", "expected a body"),
        ("curl localhost:9200/docs/_search -d '{}'", "curl command"),
    ],
)
def test_what_cannot_be_run_is_not_searched_as_words(text, message):
    with pytest.raises(QdError, match=message):
        read_pasted(text, "docs")


def test_another_text_leaves_the_filters_alone():
    def query(text):
        return {"bool": {"must": {"match": {"t": text}}, "filter": {"term": {"brand": "puma"}}}}

    assert PastedSearch("a", query("puma")).with_text("puma", "puma cat").body == query("puma cat")
