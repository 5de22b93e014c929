"""On generated product titles: does a top hit that matches every query word stay on top?"""

import argparse
import asyncio
import random
import tempfile
import uuid
from contextlib import ExitStack

from benchmarks.bench import ask
from benchmarks.serving import serving
from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.documents import Document
from qd_middleware.http.offline import client
from qd_middleware.indexing.loading import index_documents
from qd_middleware.indexing.warming import warm_index
from qd_middleware.local.engine import local_engine
from qd_middleware.text.words import words

_BRANDS = "Norvik Altera Brightway Kestrel Oakline Zenpo Harbor Maple Voltix Summit Lumo Falcon"
_COLOURS = "black white red navy grey green oak walnut silver brass"
_FEATURES = "compact folding portable modern outdoor heavy-duty wireless adjustable waterproof slim"
_KINDS = {
    "cordless drill,impact driver,circular saw,leaf blower": "12V,18V,20V,40V",
    "monitor,television,laptop sleeve,wall clock": "13 inch,15 inch,24 inch,27 inch,32 inch",
    "mattress,bed frame,duvet cover,headboard": "twin,full,queen,king",
    "running shoes,hiking boots,rain jacket,wool socks": "size 7,size 8,size 9,size 10,size 11",
    "stock pot,slow cooker,mixing bowl,water bottle": "1 litre,2 litre,4 litre,6 litre",
    "desk lamp,floor lamp,ceiling fan,coffee table": "small,medium,large",
}
_FILLER = "Built to last and easy to clean, it suits any home and ships with a two year warranty."


def products(count: int, chance: random.Random) -> list[dict[str, str]]:
    return [
        {
            "brand": chance.choice(_BRANDS.split()),
            "model": f"{chance.choice(['XR', 'MK', 'Pro', 'GT'])}-{chance.randrange(10, 400)}",
            "feature": chance.choice(_FEATURES.split()),
            "colour": chance.choice(_COLOURS.split()),
            "kind": chance.choice(kinds.split(",")),
            "size": chance.choice(sizes.split(",")),
        }
        for kinds, sizes in chance.choices([*_KINDS.items()], k=count)
    ]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--upstream", help="an engine; by default a local one is started")
    chance = random.Random(0)
    catalogue = products(2000, chance)
    queries = {
        str(n): " ".join(product[part] for part in chance.sample([*product], chance.randint(1, 4)))
        for n, product in enumerate(chance.sample(catalogue, 500))
    }
    with ExitStack() as stack:
        url = options.parse_args().upstream or stack.enter_context(local_engine()).url
        state = stack.enter_context(tempfile.TemporaryDirectory())
        settings = Settings(state, upstream=UpstreamSettings((url,)))
        for layout, body in (("titles alone", ""), ("titles with a description", _FILLER)):
            index = f"qd-catalogue-{uuid.uuid4().hex[:8]}"
            titles = {str(n): " ".join(each.values()) for n, each in enumerate(catalogue)}
            documents = (Document(id, title, body) for id, title in titles.items())
            index_documents(settings.upstream, index, documents)
            stack.callback(client(settings.upstream).indices.delete, index=index)
            asyncio.run(warm_index(settings, index))
            with serving(url, "--index", index, state=state) as proxy:
                asked = {m: ask(proxy.url, index, queries, m) for m in ("off", "auto", "always")}

            def full(topic: str, id: str, titles: dict[str, str] = titles) -> bool:
                return set(words(queries[topic])) <= set(words(titles[id]))

            tops = {t: a.ids[0] for t, a in asked["off"].items() if a.ids and full(t, a.ids[0])}
            for mode, answers in asked.items():
                lost = [
                    answers[t].route for t, top in tops.items() if top not in answers[t].ids[:3]
                ]
                kept, spread = len(tops) - len(lost), sum("disambiguation" in each for each in lost)
                on_page = sum(full(t, id) for t in tops for id in answers[t].ids)
                rescued = sum(each.route != "pass" for each in answers.values())
                print(
                    f"{layout}, {mode}: {kept} of {len(tops)} full top hits stay in the top three, "
                    f"and {spread} give way to senses; "
                    f"{on_page} full matches on first pages; {rescued} of {len(answers)} rescued."
                )


if __name__ == "__main__":
    main()
