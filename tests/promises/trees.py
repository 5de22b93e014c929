"""Generated queries over the shop: one text, among filters and boosts."""

from hypothesis import strategies as st

from tests.promises.shop import CATEGORIES, both, match, reviews, term

conditions = st.one_of(
    st.sampled_from(CATEGORIES).map(term),
    st.integers(5, 50).map(lambda price: {"range": {"price": {"gte": price}}}),
    st.sampled_from(CATEGORIES).map(
        lambda c: {"bool": {"must_not": {"bool": {"must_not": term(c)}}}}
    ),
)


def queries(text, operators=("or",)):
    def leaves(operator):
        syntax = {"query": text, "fields": ["title", "text"], "default_operator": operator}
        return st.sampled_from(
            [
                match(text, operator=operator),
                match(text, "title", operator=operator, boost=3),
                both(text, operator=operator),
                both(text, operator=operator, type="most_fields"),
                reviews(text, operator=operator),
                {"query_string": syntax},
                {"simple_query_string": syntax},
            ]
        )

    return st.recursive(st.sampled_from(operators).flatmap(leaves), _compounds, max_leaves=4)


def _compounds(inner):
    some = st.lists(inner, min_size=1, max_size=2)
    mixed = st.tuples(some, st.lists(conditions, max_size=1)).map(lambda p: p[0] + p[1])
    extras = {"filter": conditions, "must_not": conditions, "boost": st.sampled_from([0.5, 4])}
    minimum = st.sampled_from([0, 1, "1", 2, "50%", "-1"])
    bodies = {
        "bool": st.one_of(
            st.fixed_dictionaries(
                {"must": mixed}, optional={**extras, "should": st.one_of(mixed, conditions)}
            ),
            st.fixed_dictionaries(
                {"should": mixed},
                optional={**extras, "must": conditions, "minimum_should_match": minimum},
            ),
        ),
        "dis_max": st.fixed_dictionaries({"queries": mixed, "tie_breaker": st.just(0.2)}),
        "boosting": st.fixed_dictionaries(
            {"positive": inner, "negative": conditions, "negative_boost": st.just(0.1)}
        ),
        "function_score": st.fixed_dictionaries(
            {"query": inner, "functions": conditions.map(lambda c: [{"filter": c, "weight": 3}])}
        ),
    }
    return st.one_of([st.fixed_dictionaries({kind: body}) for kind, body in bodies.items()])


def with_any_text(query):
    """The query as if its text clauses matched everything: the most that it could ever show."""
    if isinstance(query, list):
        return [with_any_text(each) for each in query]
    if not isinstance(query, dict):
        return query
    if query.keys() & {"match", "multi_match", "query_string", "simple_query_string"}:
        return {"match_all": {}}
    return {key: with_any_text(value) for key, value in query.items()}
