import co.elastic.clients.elasticsearch.ElasticsearchClient;
import co.elastic.clients.elasticsearch._types.Refresh;
import co.elastic.clients.elasticsearch._types.query_dsl.Query;
import co.elastic.clients.elasticsearch.core.BulkRequest;
import co.elastic.clients.json.jackson.JacksonJsonpMapper;
import co.elastic.clients.transport.rest_client.RestClientTransport;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.ArrayList;
import java.util.Map;
import org.apache.http.HttpHost;
import org.elasticsearch.client.RestClient;

/** shop.py, on the official Java client: `java Shop.java URL INDEX`. */
public class Shop {
    public static void main(String[] args) throws Exception {
        var rest = RestClient.builder(HttpHost.create(args[0])).setCompressionEnabled(true);
        try (var transport = new RestClientTransport(rest.build(), new JacksonJsonpMapper())) {
            var seen = shop(new ElasticsearchClient(transport), args[1]);
            System.out.println(new ObjectMapper().writeValueAsString(seen));
        }
    }

    static Map<String, Object> shop(ElasticsearchClient client, String index) throws Exception {
        var bulk = new BulkRequest.Builder().index(index).refresh(Refresh.True);
        for (int n = 0; n < 25; n++) {
            var id = Integer.toString(n);
            var document = Map.of("text", "solar " + "roof ".repeat(n % 7));
            bulk.operations(operation -> operation.index(it -> it.id(id).document(document)));
        }
        client.bulk(bulk.build());

        var paged = new ArrayList<String>();
        for (int from : new int[] {0, 10, 20}) {
            client.search(it -> it.index(index).query(match("solar")).from(from), Map.class)
                .hits().hits().forEach(hit -> paged.add(hit.id()));
        }
        var first = client.search(it -> it.index(index).scroll(t -> t.time("1m")).size(20), Map.class);
        var rest = client.scroll(it -> it.scrollId(first.scrollId()), Map.class);
        var batch = client.msearch(
            it -> it.index(index).searches(s -> s.header(h -> h).body(b -> b.query(match("solarr")))),
            Map.class);
        return Map.of(
            "paged", paged,
            "scrolled", first.hits().hits().size() + rest.hits().hits().size(),
            "batched", batch.responses().get(0).result().hits().total().value(),
            "exists", client.indices().exists(it -> it.index(index)).value(),
            "corrected", client.count(it -> it.index(index).query(match("solarr"))).count());
    }

    static Query match(String text) {
        return Query.of(query -> query.match(it -> it.field("text").query(text)));
    }
}
