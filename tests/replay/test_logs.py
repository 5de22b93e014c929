"""Slow logs, the query log, UBI, access logs and the decision log."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.replay.entries import Click, LoggedSearch, Skipped
from qd_middleware.replay.log import query_texts, read_log


def source(text="solar panel"):
    body = {"size": 10, "query": {"match": {"text": {"query": text}}}}
    return json.dumps(body, separators=(",", ":"), ensure_ascii=False)


def plain(shard=0, phase="query", second=2, index="docs", text="solar panel", id="", shards=3):
    return (
        f"[2026-05-04T10:15:{second:02},120][WARN ][i.s.s.{phase}              ] [n1] "
        f"[{index}][{shard}] took[1.4ms], took_millis[1], total_hits[25 hits], stats[], "
        f"search_type[QUERY_THEN_FETCH], total_shards[{shards}], source[{source(text)}], "
        f"id[{id}], request_id[], "
    )


def access_log(request, body=None):
    line = f'192.0.2.7 - - [04/May/2026:10:15:02 +0000] "{request} HTTP/1.1" 200 812 "-" "curl/8"'
    return line if body is None else f'{line} "{body}"'


def hex_escaped(text):
    plain_bytes = set(range(32, 127)) - set(b'"\\')
    return "".join(chr(b) if b in plain_bytes else f"\\x{b:02X}" for b in text.encode())


def ecs(logged):
    fields = {"id": None, "message": "[docs][0]", "search_type": "QUERY_THEN_FETCH"}
    fields |= {"source": logged, "took_millis": 1, "total_shards": 3}
    record = {f"elasticsearch.slowlog.{name}": value for name, value in fields.items()}
    record |= {"@timestamp": "2026-05-04T10:15:02.120Z", "log.logger": "index.search.slowlog.query"}
    return json.dumps(record)


def json_slowlog(text):
    record = {"type": "index_search_slowlog", "timestamp": "2026-05-04T10:15:02,120+0000"}
    record |= {"component": "i.s.s.query", "message": "[docs][0]", "took_millis": "1"}
    record |= {"search_type": "QUERY_THEN_FETCH", "total_shards": "3", "source": source(text)}
    return json.dumps(record)


def request_level(text="solar panel", index="docs"):
    return (
        "[2026-05-04T10:15:02,120][TRACE][c.s.r.slowlog] [n1] took[6.2ms], took_millis[6], "
        "phase_took_millis[{expand=0, query=4, fetch=1}], total_hits[78 hits], "
        "search_type[QUERY_THEN_FETCH], shards[{total: 3, successful: 3, skipped: 0, failed: 0}], "
        f"indices[{index}], source[{source(text)}], id[]"
    )


FORMATS = {
    "plain": lambda text: plain(text=text),
    "plain, Elasticsearch 7": lambda text: plain(text=text).replace("stats[", "types[], stats[", 1),
    "plain, from Compose": lambda text: "search-1  | " + plain(text=text),
    "plain, from Docker": lambda text: json.dumps({"log": plain(text=text), "stream": "stdout"}),
    "JSON": json_slowlog,
    "ECS": lambda text: ecs(source(text)),
    "ECS, escaped twice": lambda text: ecs(json.dumps(source(text))[1:-1]),
    "request level": request_level,
    "query log": lambda text: json.dumps(
        {"elasticsearch.querylog.indices": ["docs"], "elasticsearch.querylog.query": source(text)}
    ),
    "nginx": lambda text: access_log("POST /docs/_search", hex_escaped(f" {source(text)}\n")),
    "nginx, escape=json": lambda text: access_log(
        "POST /docs/_search", json.dumps(source(text))[1:-1]
    ),
    "nginx, as JSON": lambda text: json.dumps(
        {"request": "POST /docs/_search HTTP/1.1", "request_body": source(text)}
    ),
    "decisions": lambda text: json.dumps({"qd_log": 1, "index": "docs", "body": source(text)}),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log"

    def read(*lines):
        path.write_text("\n".join(lines), encoding="utf-8")
        return list(read_log(path))

    return read


@pytest.mark.parametrize("name", FORMATS)
@given(text=st.text(min_size=1) | st.sampled_from(["a], id[b], source[", '\\x22 "é" \\', "| {"]))
def test_any_text_survives_each_format(read, name, text):
    [search] = read(FORMATS[name](text))
    assert (search.index, search.text, search.body) == ("docs", text, json.loads(source(text)))


@pytest.mark.parametrize("name", FORMATS)
@given(cut=st.integers(1, 400))
def test_a_cut_line_never_gives_another_search(read, name, cut):
    whole = FORMATS[name]("solar panel")
    entries = read(whole, whole[:cut], whole)
    assert {each.text for each in entries if isinstance(each, LoggedSearch)} == {"solar panel"}


def test_a_bad_line_is_named_by_its_number(read):
    [skipped, _] = read(plain(), "", plain()[:-60])
    assert (skipped.place[-5:], skipped.cause) == ("log:3", "JSON is cut short or broken")


@pytest.mark.parametrize(
    ("lines", "searches"),
    [
        ([plain(0), plain(1), plain(2), plain(1, "fetch")], 1),
        ([plain(0), plain(0), plain(1), plain(1), plain(0, "fetch"), plain(0, "fetch")], 2),
        ([plain(0, "fetch"), plain(1, "fetch")], 1),
        ([plain(0, second=2), plain(1, second=30)], 2),
        ([plain(0, id="a"), plain(1, id="b")], 2),
        ([plain(0, second=2), plain(0, second=30), plain(1, second=2), plain(1, second=30)], 2),
        ([plain(index="a", shards=1), plain(index="b", shards=1)], 2),
    ],
    ids=["shards", "repeat", "fetch only", "later", "other id", "two nodes", "two indices"],
)
def test_shard_lines_add_up_to_searches(read, lines, searches):
    assert len(read(*lines)) == searches


def test_a_search_over_several_indices_keeps_them_all(read):
    assert [each.index for each in read(plain(index="b"), plain(index="a"))] == ["a,b"]


def test_the_request_level_line_restores_the_alias(read):
    assert [each.index for each in read(plain(), request_level(index="alias"))] == ["alias"]


def test_a_long_slow_log_loses_no_search(read):
    lines = [plain(shard, text=f"q{n}") for n in range(8000) for shard in (0, 1)]
    assert [each.text for each in read(*lines)] == [f"q{n}" for n in range(8000)]


@pytest.mark.parametrize(
    "line",
    [
        access_log("DELETE /docs"),
        access_log("DELETE /docs/_search?q=a"),
        access_log("POST /docs/_delete_by_query", hex_escaped(source())),
        access_log("POST /docs/_doc/_search", hex_escaped(source())),
        access_log("POST /_scripts/_search", hex_escaped(source())),
        access_log("POST /_search/scroll", hex_escaped('{"scroll_id":"a"}')),
        "[2026-05-04T10:15:02,120][WARN ][i.i.s.index] [n1] [docs/u] id[1], source[{}]",
    ],
)
def test_only_searches_are_read(read, line):
    assert [each.cause for each in read(line)] == ["not a search"]


def test_a_url_search_keeps_only_what_chooses_hits(read):
    [search] = read(access_log("GET /a%2Cb/_search?q=solar+panel&scroll=1m&size=3&format=yaml"))
    assert (search.index, search.parameters) == ("a,b", "q=solar+panel&size=3")


def test_a_search_whose_body_was_not_logged_is_skipped(read):
    assert read(access_log("POST /docs/_search"))[0].cause == "the search's body was not logged"


def test_each_item_of_a_batch_is_a_search(read):
    batch = f'{{}}\n{source("a")}\n{{"index":["x","y"]}}\n{source("b")}\n'
    entries = read(access_log("POST /docs/_msearch", hex_escaped(batch)))
    assert [(each.index, each.text) for each in entries] == [("docs", "a"), ("x,y", "b")]


def test_ubi_is_not_asked_to_record_the_replay(read):
    body = json.loads(source()) | {"ext": {"ubi": {"user_query": "solar panel"}}}
    [search] = read(json.dumps({"query_id": "q", "user_query": "a", "query": json.dumps(body)}))
    assert (search.id, search.body) == ("q", json.loads(source()))


def test_ubi_without_a_body_gives_the_text(read):
    [search] = read(json.dumps({"_source": {"query_id": "q", "user_query": "wind", "query": ""}}))
    assert (search.text, search.body) == ("wind", None)


def test_only_clicks_are_taken_from_ubi_events(read):
    event = {"query_id": "q", "user_query": "a", "event_attributes": {"object": {"object_id": 7}}}
    lines = [json.dumps(event | {"action_name": name}) for name in ("impression", "click")]
    assert read(*lines) == [Click("q", "7")]


def test_a_rank_eval_body_gives_its_requests(read):
    ratings = [{"_index": "docs", "_id": "d", "rating": 1}]
    body = {"requests": [{"id": "q", "request": json.loads(source()), "ratings": ratings}]}
    for indent in (None, 2):
        assert [each.text for each in read(json.dumps(body, indent=indent))] == ["solar panel"]


def test_a_newer_decision_log_is_not_guessed_at(read):
    assert isinstance(read('{"qd_log": 2, "text": "a"}')[0], Skipped)


def test_texts_are_those_of_the_index_if_the_log_names_it(tmp_path):
    path = tmp_path / "slow.log.gz"
    path.write_bytes(gzip.compress(f"{plain(text='a', index='x')}\n{plain(text='b')}".encode()))
    assert list(query_texts(path, "docs")) == ["b"]
    assert list(query_texts(path, "an-alias")) == ["a", "b"]
