"""A catalogue of 128 products, sixteen kinds in eight colours, and searches of it."""

import itertools
import random

KINDS = {
    "desk lamp": "lights a work table with a warm glow",
    "garden hose": "waters the lawn and the flower beds",
    "office chair": "supports your back through a long day",
    "frying pan": "browns eggs and fish evenly",
    "wool blanket": "keeps the bed warm on winter nights",
    "running shoes": "cushion each stride on the road",
    "water bottle": "keeps drinks cold on a hike",
    "coffee grinder": "grinds beans for espresso or filter",
    "wall clock": "shows the time with a silent sweep",
    "rain jacket": "keeps you dry in a storm",
    "laptop sleeve": "protects a computer in your bag",
    "picture frame": "holds a family photo behind glass",
    "yoga mat": "grips the floor while you stretch",
    "table fan": "cools a small room quietly",
    "leather wallet": "holds cards and notes in a slim fold",
    "camping tent": "sleeps two people in the hills",
}
COLOURS = ("red", "blue", "green", "black", "white", "grey", "yellow", "brown")
BRANDS = ("Halden", "Norvik", "Tormund", "Quellin", "Brisca")
_STYLES = ("modern", "classic", "light", "sturdy", "compact")
_CLAIMS = ("easy to clean", "a popular gift", "sold with a warranty", "made to last")

FIELDS = {
    "title": {"type": "text"},
    "body": {"type": "text"},
    "brand": {"type": "keyword"},
    "family": {"type": "keyword"},
    "sku": {"type": "keyword"},
    "price": {"type": "integer"},
}
MAPPINGS = {"properties": FIELDS}
BY_BRAND = {"aggs": {"brand": {"terms": {"field": "brand"}}}}
VAGUE = "keeps warm on a cold day"
"""Matches most of the catalogue in part. Its words and its meaning rank the hits differently."""


def products():
    """Each kind comes in every brand."""
    pick, docs = random.Random(0), {}
    for n, ((kind, use), colour) in enumerate(itertools.product(KINDS.items(), COLOURS)):
        brand, style, claim = BRANDS[n % 5], pick.choice(_STYLES), pick.choice(_CLAIMS)
        docs[f"f{n}"] = {
            "title": f"{brand} {colour} {kind}",
            "body": f"This {style} {kind} {use}. It comes in {colour} and is {claim}.",
            "brand": brand,
            "sku": f"{n:03}",
            "price": pick.randrange(5, 200),
        } | ({"family": kind.split()[1]} if n % 5 else {})
    return docs


def any_word(text, fields=("title^2", "body"), operator="or"):
    return {"multi_match": {"query": text, "fields": list(fields), "operator": operator}}


def all_words(text, fields=("title^2", "body")):
    return any_word(text, fields, "and")


def within(query, **terms):
    return {"bool": {"must": query, "filter": [{"term": {k: v}} for k, v in terms.items()]}}
