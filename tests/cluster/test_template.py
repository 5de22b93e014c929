import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.cluster.template import Template, choose_template
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.upstream import Upstream
from qd_middleware.util.errors import QdError


@given(st.text() | st.sampled_from(['"}}, "size": 0', "{{query}}", "\\1", "{{other}}"]))
def test_a_query_cannot_reshape_the_request(text):
    assert Template.on_fields("text").render(text) == {"query": {"match": {"text": text}}}


def test_quepids_placeholder_is_understood():
    template = Template({"query": {"match": {"text": "#$query##"}}})
    assert template.render("sun", size=3) == {"query": {"match": {"text": "sun"}}, "size": 3}


def test_escaped_text_is_only_words_to_query_string(cluster, make_index):
    index = make_index({"1": {"text": "wind"}})
    template = Template({"query": {"query_string": {"query": "{{query_escaped}}"}}})
    body = template.render('sun: (AND "-wind/ AND NOT')
    assert cluster.search(index=index, body=body)["hits"]["total"]["value"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"query": {"match_all": {}}}', "where the text of the query goes"),
        ('{"match": {"text": "{{query}}"}}', "a whole search body"),
        ('{"query": {"match": {"text": "{{words}}"}}}', "nothing fills {{words}}"),
        ('{"query": {"match": {"text": {{query}}}}}', "not valid JSON"),
    ],
)
def test_a_wrong_template_is_refused(tmp_path, text, message):
    (tmp_path / "search.json").write_text(text)
    with pytest.raises(QdError, match=f"search.json: .*{message}"):
        Template.read(tmp_path / "search.json")


async def default_template(upstream, index):
    async with Upstream(UpstreamSettings(urls=(upstream,))) as transport:
        return await choose_template(None, transport, index)


async def test_with_no_field_named_text_every_text_field_is_searched(upstream, make_index):
    index = make_index({"1": {"name": "lamp", "about": {"long": "bright"}, "price": 3}})
    assert await default_template(upstream, index) == Template.on_fields("about.long", "name")


async def test_an_index_with_no_text_asks_for_a_template(upstream, make_index):
    with pytest.raises(QdError, match="--template"):
        await default_template(upstream, make_index({"1": {"price": 3}}))
