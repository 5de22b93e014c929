"""The engine, asked directly, and the aliases that lead to its index."""

import json

from tests.promises.traffic.world import DOCUMENTS, SECRETS


class Shop:
    """The gateway's alias shows all of `DOCUMENTS`, and each tenant has one that shows its own."""

    def __init__(self, cluster, gateway, new_index):
        self.cluster, self.gateway, self.new_index = cluster, gateway, new_index
        self.index = new_index(DOCUMENTS)
        self._point_aliases(removed=[])

    def swap(self):
        """Reindex, and move the aliases to the copy."""
        old, self.index = self.index, self.new_index({})
        copy = {"source": {"index": old}, "dest": {"index": self.index}}
        self.cluster.reindex(body=copy, refresh=True)
        self._point_aliases(removed=[{"remove_index": {"index": old}}])

    def _point_aliases(self, removed):
        alias, self._results = self.gateway.alias, {}
        aliases = [{"alias": alias}] + [
            {"alias": f"{alias}-{tenant}", "filter": {"term": {"tenant": tenant}}}
            for tenant in SECRETS
        ]
        added = [{"add": {"index": self.index, **each}} for each in aliases]
        self.cluster.indices.update_aliases(body={"actions": removed + added})

    def result(self, search, body):
        index = self.gateway.confined(self.gateway.alias, dict(search.person.headers))
        if (key := (index, json.dumps(body))) not in self._results:
            self._results[key] = self.cluster.search(index=index, body=body)
        return self._results[key]

    def matches(self, search):
        body = {"query": search.query, "size": len(DOCUMENTS), "_source": False}
        return {hit["_id"] for hit in self.result(search, body)["hits"]["hits"]}
