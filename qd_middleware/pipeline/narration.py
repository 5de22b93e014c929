"""Why a query is hard and what was done about it, in words that need no manual."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from qd_middleware.difficulty.model import Model
from qd_middleware.routing.decision import Decision
from qd_middleware.text.words import words
from qd_middleware.util.reasons import FAILURES

HARD = 0.5
"""The lowest difficulty that is called hard."""

_SYMPTOMS = {
    "even the best hit matches its words weakly": """
        top_score top_per_word top_over_idf wig scaled_score scaled_per_word""",
    "no hit stands out from the rest": """
        top_variation top_spread scaled_spread nqc smv sigma_max n_sigma""",
    "the top hits lack some of its words": "coverage first_words first_coverage",
    "it has too few hits to fill a page": "page_filled",
    "the top hits share its words more than its meaning": """
        first_similarity top_similarity semantic_rank semantic_lead agreement first_closeness
        top_closeness""",
    "the top hits are about different things": """
        coherence top_coherence uef clarity qf autocorrelation""",
    "its words are common in this index": "idf_max idf_mean ictf scs scq_max scq_mean",
}
"""What a low value of each predictor says about a query."""
_SYMPTOM_OF = {name: symptom for symptom, names in _SYMPTOMS.items() for name in names.split()}

EASY, LITTLE_GAIN = "easy", "little_gain"
_WHY_PASSED = {
    "the cluster's own results looked good enough": EASY,
    "no rescue promised a better page": LITTLE_GAIN,
    "the proxy does not rescue this index": "index_not_named",
    "rescues are turned off for it": "off unknown_mode protected",
    "it has no text on a search field": "not_a_search no_text",
    "it holds several texts, and none is clearly the user's": "unclear_text",
    "it scrolls, or uses a point in time": "cursor",
    "it is a vector search already": "vector_search",
    "the proxy cannot rewrite this kind of request safely": """
        min_score unsupported_query unsupported_option unsupported_parameter not_json signed
        duplicate_keys malformed""",
    "the request is too large": """
        body_too_large too_deep text_too_long too_many_clauses too_many_items""",
    "it asks only for a count": "count_only",
    "it sets its own order": "field_sort own_rescore own_scoring",
    "there are too few hits to reorder": "few_hits",
    "a hit matches it exactly": "exact_match",
    "the proxy cannot read the text of its hits": """
        no_text_in_source unreadable_text documents_too_large""",
    "the rescue ran out of time": "deadline request_budget",
    "the proxy or the cluster was too busy": "overloaded cluster_busy",
    "the reranker or the second query failed": "escalation_failed",
    "its first page was not rescued, and the pages must agree": "first_page_fell_back",
}
_PHRASE_OF = {name: phrase for phrase, names in _WHY_PASSED.items() for name in names.split()}


class Page(msgspec.Struct, frozen=True):
    total: int | None
    ids: Sequence[str]


def why_passed(decision: Decision) -> str:
    """The reason why a search was not rescued. One that has none was `easy`, or `little_gain`."""
    return decision.reason or (EASY if (decision.difficulty or 0) < HARD else LITTLE_GAIN)


def in_words(reason: str) -> str:
    """A clause that can follow "because"."""
    otherwise = "the rescue failed" if reason in FAILURES else reason.replace("_", " ")
    return _PHRASE_OF.get(reason, otherwise)


def narrate(decision: Decision, model: Model, before: Page, after: Page, observed: bool) -> str:
    """A sentence on the query, and one on what the proxy did."""
    if observed and not decision.reason:
        action = "The proxy only observed it."
    elif decision.route:
        action = _action(decision, before, after)
    else:
        action = f"The proxy left it alone, because {in_words(why_passed(decision))}."
    doubt = f"The user may have meant “{decision.suggestion}”." if decision.suggestion else ""
    return f"{_diagnosis(decision, model, before)} {action} {doubt}".strip()


def _diagnosis(decision: Decision, model: Model, before: Page) -> str:
    if before.total == 0:
        return "As typed, this query finds nothing."
    if decision.senses:
        return "This query can mean several things."
    if decision.plan.widens:
        return "This query is not written as the documents are."
    if decision.difficulty is None:
        return ""
    if decision.difficulty < HARD:
        return f"This query looks easy{', but its order could be better' * bool(decision.route)}."
    symptoms = _symptoms(decision, model)
    if len(symptoms) > 1 and symptoms[0].startswith("the top hits"):
        symptoms[1] = symptoms[1].replace("the top hits", "they")
    return f"This query looks hard{': ' if symptoms else ''}{', and '.join(symptoms)}."


def _symptoms(decision: Decision, model: Model) -> list[str]:
    """The two that add most to the model's own prediction. A forest has no such shares."""
    if model.classifier:
        return []
    # The head that made the prediction is the one with the most inputs in the decision.
    heads = [
        (each, weights)
        for each in filter(None, (model, model.snapshot))
        for weights in (each.heads["screen"], each.heads["difficulty"])
    ]
    model, weights = max(heads, key=lambda head: len(head[1].keys() & decision.predictors.keys()))
    shares: dict[str, float] = defaultdict(float)
    for name in weights.keys() & _SYMPTOM_OF.keys():
        if weights[name] < 0:
            shares[_SYMPTOM_OF[name]] += weights[name] * model.centred(name, decision.predictors)
    ranked = sorted(shares, key=lambda symptom: (-shares[symptom], symptom))
    return [symptom for symptom in ranked[:2] if shares[symptom] > 0]


def _action(decision: Decision, before: Page, after: Page) -> str:
    steps = [_widening(decision, before, after)] if decision.plan.widens else []
    if decision.senses:
        steps.append(f"found {len(decision.senses)} senses to choose from")
    if not decision.plan.widens or decision.plan.pins:
        steps.append(_reordering(before, after, widened=decision.plan.widens))
    return f"The proxy {', and '.join(steps)}."


def _widening(decision: Decision, before: Page, after: Page) -> str:
    typed, searched = words(decision.text or ""), words(decision.query or decision.text or "")
    dropped = [word for word in typed if word not in searched]
    if decision.plan.similar:
        step = "searched by meaning instead"
    elif searched == typed or not searched:
        respelled = decision.plan.relaxation is None and decision.plan.text is not None
        step = "tried other ways of writing it" if respelled else "matched it more loosely"
    elif set(searched) < set(typed):
        step = f"searched without {', '.join(f'“{word}”' for word in dropped)}"
    else:
        step = f"searched for “{decision.query}”"
    if after.total is None or after.total == before.total:
        return step
    return f"{step}, which finds {after.total:,} hit{'s' * (after.total != 1)}"


def _reordering(before: Page, after: Page, widened: bool) -> str:
    if widened:
        return "put the likeliest first"
    if before.ids == after.ids:
        return "ranked the hits again, which left this page as it was"
    new = len(set(after.ids) - set(before.ids))
    return "reordered the hits" + (f", which brought {new} onto this page" if new else "")
