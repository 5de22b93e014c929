"""An application on an official Python client: `shop.py MODULE URL INDEX`. Prints what it saw."""

import json
import sys
from importlib import import_module

module, url, index = sys.argv[1:]
library, helpers = import_module(module), import_module(f"{module}.helpers")
make = getattr(library, "Elasticsearch", None) or library.OpenSearch
client = make(url, http_compress=True, sniff_on_start=True)

documents = ({"_index": index, "_id": n, "text": "solar " + "roof " * (n % 7)} for n in range(25))
helpers.bulk(client, documents, refresh=True)

query = {"query": {"match": {"text": "solar"}}}
pages = [make(url).search(index=index, body=query | {"from": n}) for n in (0, 10, 20)]
batch = client.msearch(index=index, body=[{}, query])
seen = {
    "paged": [hit["_id"] for page in pages for hit in page["hits"]["hits"]],
    "scrolled": len(list(helpers.scan(client, index=index, size=10))),
    "batched": batch["responses"][0]["hits"]["total"]["value"],
    "exists": bool(client.indices.exists(index=index)),
    # Had sniffing led it to the engine, the misspelling would find nothing.
    "corrected": client.count(index=index, body={"query": {"match": {"text": "solarr"}}})["count"],
}
print(json.dumps(seen))
