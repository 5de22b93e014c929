"""Spelling in other languages: correct questions, and the same with one generated slip."""

import random

from benchmarks.bench import parser
from benchmarks.widening import prepared, quality, run
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.text.words import WORD

ANALYZERS = {"xquad_de": "german", "xquad_es": "spanish", "xquad_ru": "russian", "xquad_zh": "cjk"}
_SHORTEST = 5


def with_a_slip(text: str, seed: int) -> str:
    """The longest word loses, gains, changes or swaps a letter after its first."""
    chance, word = random.Random(f"{seed}{text}"), max(WORD.findall(text), key=len)
    if len(word) < _SHORTEST:
        return text
    at = chance.randrange(1, len(word) - 1)
    this, following = word[at : at + 2]
    other = chance.choice(
        [letter for letter in text.lower() if letter.isalpha() and letter != this]
    )
    slip = chance.choice([following, other + this + following, other + following, following + this])
    return text.replace(word, word[:at] + slip + word[at + 2 :], 1)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=ANALYZERS, default=list(ANALYZERS))
    arguments.add_argument("--analyzer", help="one for every index; by default each language's own")
    arguments.add_argument(
        "--show", action="store_true", help="print each changed correct question"
    )
    options = arguments.parse_args()
    analyzers, rows = {name: options.analyzer or ANALYZERS[name] for name in options.only}, []
    indices = {name: f"{name}_{analyzer}" for name, analyzer in analyzers.items()}
    with prepared(options, options.only, indices, analyzers) as (proxy, collections):
        for name, collection in collections.items():
            url, topics = f"{proxy}/{indices[name]}/_search", collection.topics
            slipped = {topic: with_a_slip(text, 1) for topic, text in topics.items()}
            runs = [run(url, each, mode) for each in (topics, slipped) for mode in ("off", "auto")]
            clean, kept, typed, corrected = (quality(collection, each) for each in runs)
            changed = {t: f.query for t, f in runs[1].items() if f.query not in (None, topics[t])}
            for topic, query in changed.items() if options.show else ():
                print(f"{topics[topic]}\t{query}")
            figures = (f"{each:.3f}" for each in (clean, kept, typed))
            won = f"{(corrected - typed) / (clean - typed):.0%}"
            rows.append([name, f"{len(changed)} of {len(topics)}", *figures, won])
    header = ("Collection", "Changed", "Direct", "Proxied", "With a slip", "Won back")
    print_tables(Table("nDCG@10", header, rows))


if __name__ == "__main__":
    main()
