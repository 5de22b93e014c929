"""A small shop's catalogue, and the bodies that its search box could send."""

import itertools

MAPPINGS = {
    "properties": {
        "title": {"type": "text", "fields": {"en": {"type": "text", "analyzer": "english"}}},
        "text": {"type": "text", "analyzer": "english", "term_vector": "with_positions_offsets"},
        "category": {"type": "keyword"},
        "price": {"type": "integer"},
        "reviews": {
            "type": "nested",
            "properties": {"text": {"type": "text"}, "status": {"type": "keyword"}},
        },
    }
}
CATEGORIES = ("home", "garden", "office")
TEXT = "quiet fan for sleeping"
"""Matches most of the catalogue in part, and none of it in full."""


def catalogue():
    things = ["ceiling fan", "desk fan", "air conditioner", "water heater", "kitchen table"]
    traits = ["quiet", "cheap", "portable", "powerful"]
    uses = ["for the bedroom at night", "that saves electricity", "for sports fans and parties"]
    for n, (thing, trait, use) in enumerate(itertools.product(things, traits, uses)):
        yield (
            f"d{n}",
            {
                "title": f"{trait} {thing}",
                "text": f"A {trait} {thing} {use}" + " with a warranty" * (n % 4),
                "category": CATEGORIES[n // 2 % 3],
                "price": n * 7 % 60,
                "reviews": [
                    {"text": f"this {thing} is {trait} {use}", "status": "published"},
                    {"text": "counterfeit rubbish", "status": "hidden"},
                ],
            },
        )


def match(text, field="text", **options):
    return {"match": {field: {"query": text, **options}}}


def both(text, **options):
    return {"multi_match": {"query": text, "fields": ["title^2", "text"], **options}}


def term(category, **options):
    return {"term": {"category": {"value": category, **options}}}


def reviews(text, inner_hits=False, **options):
    published = {"term": {"reviews.status": "published"}}
    query = {"bool": {"must": match(text, "reviews.text", **options), "filter": published}}
    extra = {"inner_hits": {}} if inner_hits else {}
    return {"nested": {"path": "reviews", "query": query, **extra}}


def shapes(text, operator="or"):
    """Search bodies by name. Each holds the text where a real client would put it."""
    one, two = match(text, operator=operator), both(text, operator=operator)
    syntax = {"query": text, "fields": ["title", "text"], "default_operator": operator}
    sold = {"terms": {"category": ["home", "garden"]}}
    price = {"field_value_factor": {"field": "price", "modifier": "ln2p"}}
    kinds = [{"bool": {"must": two, "filter": term(each)}} for each in CATEGORIES[:2]]
    queries = {
        "match": one,
        "multi_match": two,
        "cross_fields": both(text, operator=operator, type="cross_fields", analyzer="english"),
        "wildcard fields": both(text, operator=operator, fields=["t*"]),
        "subfield": match(text, "title.en", operator=operator),
        "default fields": {"multi_match": {"query": text, "operator": operator}},
        "dis_max": {"dis_max": {"queries": [one, two], "tie_breaker": 0.3}},
        "repeated": {"bool": {"should": [one, two, both(text, type="phrase", boost=3)]}},
        "function_score": {"function_score": {"query": two, "functions": [price]}},
        "script_score": {"script_score": {"query": one, "script": {"source": "_score * 2"}}},
        "boosting": {"boosting": {"positive": one, "negative": sold, "negative_boost": 0.5}},
        "boost by should": {"bool": {"must": one, "should": term("home", boost=2)}},
        "once for each kind": {"function_score": {"query": {"bool": {"should": kinds}}, **price}},
        "nested": reviews(text, inner_hits=True, operator=operator),
        "query_string": {"query_string": {**syntax, "query": f"({text})"}},
        "simple_query_string": {"simple_query_string": syntax},
        "filter in must": {"bool": {"must": [sold, two]}},
        "filter as text": {"bool": {"must": [one, match("home", "category")]}},
        "should and must": {"bool": {"must": sold, "should": [one], "minimum_should_match": 1}},
    }
    options = {
        "post_filter": {"post_filter": sold},
        "no source": {"_source": False, "size": 10000},
        "score sort": {"sort": [{"_score": {"order": "desc"}}]},
        "collapse": {"collapse": {"field": "price"}},
        "highlight": {"highlight": {"fields": {"text": {}}, "highlight_query": one}},
        "aggregations": {"aggs": {"kinds": {"terms": {"field": "category"}}}},
    }
    return {name: {"query": query} for name, query in queries.items()} | {
        name: {"query": one, **rest} for name, rest in options.items()
    }
