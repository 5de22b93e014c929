"""Small indices, each with a trap for a rescue. Most hide it among the usual products."""

from tests.promises.products import FIELDS, products


def among_products(items, **extra):
    return products() | {
        id: {"title": title, "body": body, "brand": "Misc", "price": 10} | extra.get(id, {})
        for id, (title, body) in items.items()
    }


def titled(*titles):
    return {title: {"title": title} for title in titles}


SHOP = {
    "drink": ("Blue Bolt energy drink", "A can of Blue Bolt for long drives."),
    **{f"b{n}": (f"Filter cartridge QF-B{n}", f"Spare cartridge QF-B{n}.") for n in (1, 2, 3)},
    "linen": ("Linen shirt", "A linen shirt for summer."),
    "cotton": ("Cotton shirt", "A cotton shirt with buttons."),
    "long": ("Linen shirt, long", "A long linen shirt."),
    "salmon": ("Cat food salmon", "Dry cat food with salmon."),
    "chicken": ("Cat food chicken", "Wet cat food with chicken."),
    "lead": ("Dog lead", "A lead for a large dog."),
    "bed": ("Dog bed", "A soft bed for a dog."),
    "tokyo": ("東京の地図", "東京の詳しい地図です。"),
    "kyoto": ("京都の東山散歩", "京都の東山を歩く本です。"),
    "beijing": ("東北と北京の旅", "東北から北京までの旅。"),
}
TITLES = {
    "film": (
        "Out of the Blue",
        "A pilot returns home after twenty years and finds her village changed.",
    ),
    "bundle": (
        "Out of the Blue Collector Bundle",
        "Out of the Blue with the soundtrack and a poster.",
    ),
    "music": ("Out of the Blue Soundtrack", "Music from Out of the Blue."),
    "colour": ("Blue", "A documentary on the colour blue."),
    "sea": ("Deep Blue Sea Life", "Whales and fish of the blue ocean."),
    "western": ("Blue Sky Out West", "A western under a blue sky."),
    "sequel": ("Out of the Blue 2", "The sequel to Out of the Blue."),
    "lamp": ("Desk Lamp", "Our first model, still in production after forty years."),
    "bulb": ("Desk lamp bulb", "A spare bulb for a desk lamp, giving bright light."),
    "clamp": ("Desk lamp clamp", "Clamps a desk lamp to the desk."),
    "shade": ("Desk lamp shade", "A shade for a desk lamp that softens the light."),
}
FOOD = {
    "unsweetened": ("Oat biscuits without sugar", "Plain oat biscuits baked without sugar."),
    "oat": ("Oat biscuits with sugar", "Sweet oat biscuits topped with sugar."),
    "butter": ("Sugar biscuits", "Butter biscuits rolled in sugar."),
    "brown": ("Brown sugar biscuits", "Crisp biscuits made with brown sugar."),
    "ginger": ("Ginger biscuits with sugar", "Spicy biscuits with sugar crystals."),
    "icing": ("Icing sugar", "Fine sugar for cakes and biscuits."),
    "chocolate": ("Chocolate biscuits", "Biscuits with chocolate, sugar and milk."),
    "lemon": ("Lemon biscuits with sugar glaze", "Tangy biscuits under a sugar glaze."),
    "peanut": ("Peanut cookies", "Cookies full of roasted peanut."),
    "peanut butter": ("Peanut butter cookies", "Soft cookies with peanut butter."),
    "gluten free": ("Gluten free bread", "A loaf that is gluten free."),
    "wheat": ("Wheat bread", "A loaf of wheat, high in gluten."),
    "raisin": ("Raisin cookies", "Cookies with raisins."),
}
TOWNS = {
    "port alden": ("Port Alden", "A harbour town."),
    "port marlow": ("Port Marlow", "A fishing town."),
    "fort alden": ("Fort Alden", "A hill town."),
}
FURNITURE = {
    "corner": ("Corner sofa", "A sofa for five people."),
    "folding": ("Sofa bed", "A sofa that folds out."),
    "pouch": ("Leather pouch", "A small pouch for coins."),
    "coach": ("Coach whistle", "A whistle for a coach."),
    "stand": ("Television stand", "A stand for a television."),
    "belly": ("Belly band", "A band for the belly."),
}


def tools():
    cheap = ("Toilet wax ring", "Key ring", "Curtain ring", "Fire pit ring", "Needle nose pliers")
    bolt = ("Leather tool bag", "Oscillating tool", "Rotary tool", "Vacuum dust bag")
    gas = ("30 in. gas cooktop", "36 in. gas cooktop")
    rows = [
        {"title": "Hog ring pliers", "price": 20},
        *({"title": title, "price": 2} for title in (*cheap, "Hog feeder")),
        *({"title": f"Ceiling fan model {letter}"} for letter in "abcdefgh"),
        *({"title": f"Canvas tool bag {letter}", "brand": "acme"} for letter in "abcdef"),
        *({"title": title, "brand": "bolt"} for title in (*bolt, "Tool battery")),
        *titled(*gas, "22 in. gas lawn mower", "22 ton gas log splitter").values(),
        *titled("24 in. shower door nickel", "23.5 in. vinyl window nickel").values(),
        *titled("Mower PBX2654", "Mower PBX2655", "Filter XR-2040", "Filter XR-2041").values(),
    ]
    return {row["title"]: {"sku": f"{n:03}", "price": 10} | row for n, row in enumerate(rows)}


def records():
    customers = {
        "Maria Hernandez": "Northwind Traders",
        "John Smith": "Acme Steel Works",
        "Jonathan Miller": "Contoso Health",
        "Anna Peterson": "Acme Steel Supplies",
    }
    return {
        f"{customer} {n}": {
            "patient_name": person,
            "customer_name": customer,
            "assignee": person.split()[0].lower(),
            "title": f"invoice {n} for {customer}",
            "text": f"This is the private note number {n} about the account and the amount due.",
        }
        for person, customer in customers.items()
        for n in range(3)
    }


def household():
    things, colours = ("Leather sofa", "Trash can", "Garden spade"), "black white red blue green"
    return titled(
        *(f"{thing} {colour}" for thing in things for colour in colours.split()),
        *(f"Acme {size} gal. tall electric water heater" for size in (20, 30, 40, 50, 80)),
        *("Garbage disposal", "Water heater straps", "Water heater blanket"),
    )


def _fields(**changed):
    return {"properties": FIELDS | changed}


def _analysis(token_filter):
    analyzer = {"tokenizer": "standard", "filter": ["lowercase", "own"]}
    return {"analysis": {"filter": {"own": token_filter}, "analyzer": {"own": analyzer}}}


_WORD_START = {"type": "text", "analyzer": "own", "search_analyzer": "standard"}
_SYNONYMOUS = {"type": "text", "analyzer": "standard", "search_analyzer": "own"}
_SYNONYMS = ["couch, sofa, settee", "telly, television", "torch light, desk lamp"]

INDICES = {
    "shop": (among_products(SHOP, drink={"price": 90}), _fields()),
    "sharded": (products(), _fields(), {"number_of_shards": 3}),
    "titles": (
        among_products(TITLES),
        _fields(title={"type": "text", "fields": {"raw": {"type": "keyword"}}}),
    ),
    "bare titles": (
        {id: {"title": doc["title"]} for id, doc in among_products(TITLES).items()},
        _fields(),
    ),
    "food": (among_products(FOOD), _fields()),
    "towns": (
        among_products(TOWNS),
        _fields(
            title={
                "type": "keyword",
                "fields": {"word_start": _WORD_START, "analyzed": {"type": "text"}},
            }
        ),
        _analysis({"type": "edge_ngram", "min_gram": 1, "max_gram": 20}),
    ),
    "furniture": (
        among_products(FURNITURE),
        _fields(title=_SYNONYMOUS, body=_SYNONYMOUS),
        _analysis({"type": "synonym_graph", "synonyms": _SYNONYMS}),
    ),
    "tools": (tools(), _fields()),
    "records": (records(),),
    "household": (household(), _fields(title={"type": "text", "analyzer": "english"})),
}
"""By name, the arguments of `make_index`."""
