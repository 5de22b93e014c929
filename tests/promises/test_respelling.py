"""What people type finds what the documents write, and right words are left alone."""

import pytest

from benchmarks.serving import serving
from qd_middleware.config.settings import Settings
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.text.vocabulary import Vocabulary
from tests.promises.caller import Caller, counts
from tests.proxy.talk import NO_EMBEDDER, running_node


def in_variants(*titles, variants=("black", "white", "red", "blue", "green", "grey")):
    return [f"{title} {variant}" for title in titles for variant in variants]


TITLES = {
    "standard": [
        *in_variants("Coffee grinder", "Desk lamp", "Office chair", "Wool blanket", "Toilet seat"),
        *in_variants("Floor tile", "Refrigerator", "Gas lawn mower", "Rain showerhead"),
        *("Lawnmower oil", "Shower head wand", "Hex head bolt", "Shower door", "Snowboard bag"),
        *("Jalapeño relish", "Crème brûlée torch", "Łódź street map", "Baker's twine"),
        *("O'Rourke tunes", "Sailor’s knots", "Don't feed the gulls", "Kellerman biography"),
        *("Wasps in the orchard", "Rear view mirror", "Blue Bolt drink", "Pixelon Vista 2021"),
        *("6 ft. step ladder", "8 ft. step ladder", "18-Volt drill", "12-Volt drill"),
        *("5 gal. bucket", "2 gal. bucket", "2 in. x 4 in. stud", "4 in. x 2 in. stud"),
        *("2 ft. x 4 ft. panel", "12 in. x 24 in. x 1 in. air filter", "Jug 750 ml"),
        *("Socket 12.7mm", "Socket 12.1mm", "1-1/2 in. hinge", "Mower PBX2654", "Mower PBX2655"),
        *("Filter XR-2040", "Filter XR-2041", "R-11 insulation", "R-19 insulation"),
        *("Use partialmethod from functools", "The zip_longest function in itertools"),
        *("JSONDecodeError is raised", "Decorate it with lru_cache", "No such file: note"),
        *("Leather sofa", "Fabric settee", "Television stand"),
    ],
    "english": [
        *in_variants("Bosch drill", "Acme drill", "Dryer vent", "Gas dryer", "Ratchet wrench"),
        *in_variants("Ceiling fan", "Box fan", "Kitchen faucet", "Kitchen cart", "Steel shelf"),
        *in_variants("Metal saw blade", "Circular saw", "Commercial mop"),
        *("Cell seed tray", "Faceted glass knob", "Commerical sink", "Smoothing brush"),
        "Opener to unclog a drain",
    ],
    "german": in_variants(
        *(
            "Kühlschrank mit Gefrierfach",
            "Stuhl aus Holz",
            "Tisch aus Eiche",
            "Matratze für Kinder",
        ),
        variants=("weiß", "schwarz", "rot"),
    ),
    "french": in_variants(
        "Chaise de jardin en bois", "Sac à dos pour enfant", variants=("blanc", "noir", "rouge")
    ),
    "spanish": in_variants("Silla de madera", "Lámpara de mesa", variants=("blanca", "negra")),
    "russian": in_variants("Холодильник с морозилкой", "Стол из дуба", variants=("белый", "новый")),
    "cjk": ["東京の地図", "京都の東山散歩", "北京的地图和旅游指南"],
}
RULES = """
synonyms = ["sofa, settee, couch", "telly => television"]
forbidden_replacements = ["blankit => blanket"]
"""


@pytest.fixture(scope="module")
def indices(make_index):
    def index(analyzer, titles):
        docs = {title: {"title": title, "kind": len(title) % 3} for title in titles}
        return make_index(docs, {"properties": {"title": {"type": "text", "analyzer": analyzer}}})

    return {analyzer: index(analyzer, titles) for analyzer, titles in TITLES.items()}


@pytest.fixture(scope="module")
def state(indices, warm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("respelling-state")
    for index in indices.values():
        warm(index, folder)
    return folder


@pytest.fixture(scope="module")
def proxy(upstream, indices, state):
    config = f'[index."qd-test-*"]\ndeadline_ms = 60000\n{RULES}'
    with serving(upstream, state=state, config=config) as qd:
        yield {name: Caller(qd.url, index) for name, index in indices.items()}


@pytest.fixture(scope="module")
def cold(upstream, indices):
    with serving(upstream, config=f'{NO_EMBEDDER}[index."qd-test-*"]\ndeadline_ms = 60000') as qd:
        yield Caller(qd.url, indices["standard"])


def strict(text, kind="match"):
    return {"query": {kind: {"title": {"query": text, "operator": "and"}}}, "size": 50}


def finds_only(reply, opening):
    return bool(reply.ids) and all(title.startswith(opening) for title in reply.ids)


NOTATIONS = {
    "6ft step ladder": "6 ft.",
    "eight foot ladder": "8 ft.",
    "18v drill": "18-Volt",
    "5gal bucket": "5 gal.",
    "2x4 stud": "2 in. x 4 in.",
    "2x4 panel": "2 ft. x 4 ft.",
    "12x24x1 air filter": "12 in.",
    "750ml jug": "Jug",
    "12.7 mm socket": "Socket 12.7mm",
    "1.5 inch hinge": "1-1/2 in.",
    "PBX-2654": "Mower PBX2654",
    "XR2040": "Filter XR-2040",
    "R11 insulation": "R-11",
    "cóffee": "Coffee",
    "jalapeno": "Jalapeño",
    "jalapeno relish": "Jalapeño",
    "creme brulee": "Crème",
    "don’t feed the gulls": "Don't",
    "o’rourke": "O'Rourke",
    "baker’s twine": "Baker's",
    "sailor's": "Sailor’s",
    "snow board": "Snowboard",
    "rearview mirror": "Rear view",
    "bluebolt": "Blue Bolt",
    "blankets": "Wool blanket",
    "wasp orchard": "Wasps",
    "functools.partialmethod": "Use partialmethod",
    "itertools.zip_longest": "The zip_longest",
    "JSONDecodError": "JSONDecodeError",
    "lru_cach": "Decorate",
    "cellerman": "Kellerman",
    "ffice chair": "Office chair",
    "Pixelo Vista 2021": "Pixelon",
    '"desk lmap': "Desk lamp",
    'desk lmap"': "Desk lamp",
    "coffee ☕": "Coffee",
    "coffee grinder ☕": "Coffee",
    "the jalapeño relish": "Jalapeño",
    "the relish": "Jalapeño",
}


@pytest.mark.parametrize(("typed", "title"), NOTATIONS.items())
def test_a_text_finds_what_the_documents_write_another_way(proxy, typed, title):
    assert finds_only(proxy["standard"].send(strict(typed)), title)


@pytest.mark.parametrize(("typed", "title"), NOTATIONS.items())
def test_it_does_so_without_a_vocabulary_too(cold, typed, title):
    assert finds_only(cold.send(strict(typed)), title)


@pytest.mark.parametrize(
    ("analyzer", "typed", "title"),
    [
        ("standard", "lodz", "Łódź"),
        ("standard", "rearviewmirror", "Rear view"),
        ("english", "bosh drill", "Bosch"),
        ("english", "dryer went", "Dryer vent"),
        ("english", "rachet", "Ratchet"),
        ("english", "celling fan", "Ceiling"),
        ("english", "kitchen facet", "Kitchen faucet"),
        ("german", "kindermatratze", "Matratze"),
        ("german", "holzstuhl", "Stuhl"),
        ("german", "kühlschrnak", "Kühlschrank"),
        ("french", "chaise de jradin", "Chaise"),
        ("french", "chaise pliante de jardin", "Chaise"),
        ("spanish", "silla de madrea", "Silla"),
        ("russian", "халодильник", "Холодильник"),
    ],
)
def test_the_vocabulary_and_the_language_find_more(proxy, analyzer, typed, title):
    assert finds_only(proxy[analyzer].send(strict(typed)), title)


@pytest.mark.parametrize(
    ("typed", "title"),
    [("tolie", "Toilet"), ("refridg", "Refrigerator"), ("coffee grnid", "Coffee")],
)
def test_a_half_typed_word_may_have_a_typo(proxy, typed, title):
    assert finds_only(proxy["standard"].send(strict(typed, "match_bool_prefix")), title)


def test_an_unclosed_quotation_mark_makes_no_phrase(proxy):
    query = {"query": '"desk lmap', "fields": ["title"], "default_operator": "and"}
    assert finds_only(proxy["standard"].send({"query": {"simple_query_string": query}}), "Desk")


@pytest.mark.parametrize(
    ("analyzer", "typed"),
    [("standard", "lawnmower"), ("standard", "shower head"), ("english", "commerical")],
)
def test_one_stray_title_hides_no_others_and_is_kept(proxy, analyzer, typed):
    [stray] = proxy[analyzer].send(strict(typed), mode="off").ids
    found = proxy[analyzer].send(strict(typed)).ids
    assert (len(found), stray in found) == (7, True)


@pytest.mark.parametrize(
    ("analyzer", "typed"),
    [
        ("english", "stihl"),
        ("english", "metabo saw"),
        ("english", "commercial"),
        ("english", "something to unclog a drain"),
        ("standard", "No such file: '/nope'"),
        ("standard", "https://cofee.example/lmap"),
        ("standard", "XR2049"),
        ("standard", "7ft step ladder"),
        ("standard", "blankit"),
        ("german", "fisch"),
        ("french", "chaine"),
        ("cjk", "東京の寿司"),
    ],
)
def test_what_is_right_or_forbidden_is_not_respelled(proxy, analyzer, typed):
    assert "spelling" not in proxy[analyzer].send(strict(typed)).route


def test_a_product_that_is_absent_is_not_replaced_by_its_customer(proxy):
    assert proxy["french"].send(strict("vélo pour enfant")).ids == []


@pytest.mark.parametrize(("typed", "title"), [("XR2040", "Filter XR-2040"), ("6ft", "6 ft.")])
def test_under_or_a_part_of_a_form_matches_nothing(proxy, typed, title):
    assert finds_only(proxy["standard"].send({"query": {"match": {"title": typed}}}), title)


@pytest.mark.parametrize(
    ("typed", "title"), [("snow board", "Snowboard bag"), ("12.7mm socket", "Socket 12.7mm")]
)
def test_under_or_the_whole_form_comes_first(proxy, typed, title):
    assert proxy["standard"].send({"query": {"match": {"title": typed}}}).ids[0] == title


def test_a_respelled_searchs_facets_are_what_choosing_them_returns(proxy):
    query = strict("lawnmower")["query"]
    facets = proxy["standard"].send({"query": query, "aggs": {"k": {"terms": {"field": "kind"}}}})
    assert len(counts(facets.json, "k")) > 1
    for kind, count in counts(facets.json, "k").items():
        chosen = {"bool": {"must": query, "filter": {"term": {"kind": kind}}}}
        assert proxy["standard"].send({"query": chosen}).total == count


@pytest.mark.parametrize(
    ("typed", "shown", "titles"),
    [
        ("sofa", "sofa", {"Leather sofa", "Fabric settee"}),
        ("couch", "sofa", {"Leather sofa", "Fabric settee"}),
        ("telly stand", "television stand", {"Television stand"}),
    ],
)
def test_an_operators_synonyms_are_searched_for(proxy, typed, shown, titles):
    reply = proxy["standard"].send(strict(typed))
    assert (reply.query, set(reply.ids)) == (shown, titles)


def test_a_word_that_is_newer_than_the_vocabulary_is_not_corrected(proxy, indices, cluster):
    assert proxy["english"].send(strict("ratchit"), mode="spelling").query == "ratchet"
    docs = {f"new{n}": {"title": "Ratchit toy"} for n in range(8)}
    for name, source in docs.items():
        cluster.index(index=indices["english"], id=name, body=source, refresh=True)
    assert set(proxy["english"].send(strict("Ratchit")).ids) == set(docs)


def test_the_vocabulary_shows_a_tenant_no_word_of_anothers(proxy):
    def confined(kind):
        return {"bool": {"must": strict("jalapino")["query"], "filter": {"term": {"kind": kind}}}}

    replies = [proxy["standard"].send({"query": confined(kind)}) for kind in range(3)]
    assert [reply.query == "jalapeño" for reply in replies] == [True, False, False]


def test_warming_detects_each_language(state, indices):
    profiles = Profiles(Settings(str(state)))
    found = [profiles.of(index).language.name for index in indices.values()]
    assert found == ["english", "english", "german", "french", "spanish", "russian", "other"]


def test_warming_finds_which_fields_are_stemmed(make_index, warm, tmp_path):
    fields = {"title": {"type": "text"}, "text": {"type": "text", "analyzer": "english"}}
    texts = ["the red desk lamp", "a blue desk lamp", "two green desk lamps"]
    index = make_index({t: dict.fromkeys(fields, t) for t in texts}, {"properties": fields})
    warm(index, tmp_path)
    assert Profiles(Settings(str(tmp_path))).of(index).vocabulary.stemmed_fields == {"text"}


def test_a_damaged_vocabulary_is_ignored(tmp_path):
    profiles = Profiles(Settings(str(tmp_path)))
    path = profiles.path("shop", Vocabulary)
    path.parent.mkdir(parents=True)
    path.write_bytes(b"half a file")
    assert profiles.of("shop").vocabulary is None


def any_word(text):
    return {"query": {"match": {"title": text}}}


def filtered(body):
    return {"query": {"bool": {"must": body["query"], "filter": {"range": {"kind": {"gte": 0}}}}}}


@pytest.fixture(scope="module")
def watched(upstream, indices, state):
    config = '[index."qd-test-*"]\ndeadline_ms = 60000'
    with running_node(upstream) as node, serving(node.url, state=state, config=config) as qd:
        caller = Caller(qd.url, indices["standard"])
        caller.send(any_word("lamp"))  # On OpenSearch 2, a worker first asks how scores are scaled.
        yield node, caller


@pytest.mark.parametrize(
    ("body", "searches"),
    [
        (any_word("desk lamp") | {"sort": "kind"}, 1),
        (any_word("desk lmap") | {"sort": "kind"}, 3),
        (any_word("office chiar"), 3),
        (strict("wool blankte"), 3),
        (filtered(any_word("toilet saet")), 3),
        (filtered(strict("cofee grinder")), 3),
    ],
    ids=["right", "sorted", "or", "and", "filtered", "filtered and"],
)
def test_a_corrected_search_costs_the_cluster_three_in_all(watched, body, searches):
    node, caller = watched
    node.seen.clear()
    assert (caller.send(body).total, len(node.seen)) == (6, searches)
