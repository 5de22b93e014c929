import java.io.IOException;
import java.io.StringReader;
import java.text.ParseException;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.cjk.CJKAnalyzer;
import org.apache.lucene.analysis.de.GermanAnalyzer;
import org.apache.lucene.analysis.en.EnglishAnalyzer;
import org.apache.lucene.analysis.es.SpanishAnalyzer;
import org.apache.lucene.analysis.fr.FrenchAnalyzer;
import org.apache.lucene.analysis.ngram.EdgeNGramTokenFilter;
import org.apache.lucene.analysis.ru.RussianAnalyzer;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.analysis.synonym.SolrSynonymParser;
import org.apache.lucene.analysis.synonym.SynonymGraphFilter;
import org.apache.lucene.analysis.synonym.SynonymMap;
import org.elasticsearch.index.analysis.AbstractIndexAnalyzerProvider;
import org.elasticsearch.index.analysis.AnalyzerProvider;
import org.elasticsearch.index.analysis.TokenFilterFactory;
import org.elasticsearch.indices.analysis.AnalysisModule.AnalysisProvider;
import org.elasticsearch.plugins.AnalysisPlugin;
import org.elasticsearch.plugins.Plugin;

/** Names the Lucene analyzers and filters that Elasticsearch's analysis-common module would. */
public class Analyzers extends Plugin implements AnalysisPlugin {
    @Override
    public Map<String, AnalysisProvider<AnalyzerProvider<? extends Analyzer>>> getAnalyzers() {
        return Map.of(
            "english", (index, environment, name, settings) -> of(name, new EnglishAnalyzer()),
            "cjk", (index, environment, name, settings) -> of(name, new CJKAnalyzer()),
            "french", (index, environment, name, settings) -> of(name, new FrenchAnalyzer()),
            "spanish", (index, environment, name, settings) -> of(name, new SpanishAnalyzer()),
            "russian", (index, environment, name, settings) -> of(name, new RussianAnalyzer()),
            "german", (index, environment, name, settings) -> of(name, new GermanAnalyzer()));
    }

    @Override
    public Map<String, AnalysisProvider<TokenFilterFactory>> getTokenFilters() {
        return Map.of(
            "edge_ngram", (index, environment, name, settings) -> {
                int min = settings.getAsInt("min_gram", 1), max = settings.getAsInt("max_gram", 2);
                return new Filter(name, tokens -> new EdgeNGramTokenFilter(tokens, min, max, false));
            },
            "synonym_graph", AnalysisPlugin.requiresAnalysisSettings(
                (index, environment, name, settings) -> {
                    SynonymMap map = synonyms(settings.getAsList("synonyms"));
                    return new Filter(name, tokens -> new SynonymGraphFilter(tokens, map, false));
                }));
    }

    private record Filter(String name, UnaryOperator<TokenStream> wrap) implements TokenFilterFactory {
        @Override
        public TokenStream create(TokenStream tokens) {
            return wrap.apply(tokens);
        }
    }

    private static SynonymMap synonyms(List<String> rules) throws IOException {
        var parser = new SolrSynonymParser(true, true, new StandardAnalyzer());
        try {
            parser.parse(new StringReader(String.join("\n", rules)));
        } catch (ParseException error) {
            throw new IOException(error);
        }
        return parser.build();
    }

    private static AnalyzerProvider<Analyzer> of(String name, Analyzer analyzer) {
        return new AbstractIndexAnalyzerProvider<>(name) {
            @Override
            public Analyzer get() {
                return analyzer;
            }
        };
    }
}
