// shop.py, on the official JavaScript client: `node shop.js URL INDEX`.
const { Client } = require("@elastic/elasticsearch");

async function main(node, index) {
  const client = new Client({ node, compression: true, sniffOnStart: true });
  await new Promise((resolve, reject) =>
    client.diagnostic.on("sniff", (error) => (error ? reject(error) : resolve())),
  );
  await client.helpers.bulk({
    datasource: Array.from({ length: 25 }, (_, n) => ({ n, text: "solar " + "roof ".repeat(n % 7) })),
    onDocument: ({ n }) => ({ index: { _index: index, _id: `${n}` } }),
    refreshOnCompletion: index,
  });

  const query = { match: { text: "solar" } };
  const seen = { paged: [], scrolled: 0 };
  for (const from of [0, 10, 20]) {
    const page = await client.search({ index, query, from });
    seen.paged.push(...page.hits.hits.map((hit) => hit._id));
  }
  for await (const _ of client.helpers.scrollDocuments({ index, size: 10 })) seen.scrolled += 1;
  const batch = await client.msearch({ index, searches: [{}, { query }] });
  seen.batched = batch.responses[0].hits.total.value;
  seen.exists = await client.indices.exists({ index });
  seen.corrected = (await client.count({ index, query: { match: { text: "solarr" } } })).count;
  // With no body, the client sends a list of media types in Accept.
  const byUrl = await client.search({ index, q: "solarr" });
  if (byUrl.hits.total.value !== 25) throw new Error("The search in the URL was not rescued.");
  const annotate = { headers: { "X-QD-Annotate": "true" } };
  const { qd } = await client.search({ index, query: { match: { text: "solarr" } } }, annotate);
  if (qd.query !== "solar") throw new Error("The reply was not annotated.");
  console.log(JSON.stringify(seen));
  await client.close();
}

main(...process.argv.slice(2));
