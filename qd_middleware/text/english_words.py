"""Word lists of English."""

from qd_middleware.text.words import word_set

STOP_WORDS = word_set("""
    a about above after again against all also although am among an and another any anyone anything
    are as at be because been before being below between both but by can cannot could did do does
    doing done down during each either else etc even ever every few for from further had has have
    having he her here hers him his how however i if in into is it its itself just may me might
    more most much must my neither no nor not of off on once one only onto or other others our ours
    out over own per rather s same shall she should since so some such t than that the their theirs
    them themselves then there therefore these they this those though through thus to too toward
    towards under until up upon us very via was we were what when where whereas whether which while
    who whom whose why will with within without would yet you your yours
""")

FILLER = word_set("""
    article articles available concerning describe describes describing description detail details
    discuss discussed discusses discussing document documents especially exist exists find finding
    general get give info information interested kind kinds known like literature look looking made
    make need needed paper papers particular particularly pertaining please possible reference
    references regarding related relating report reports seeking show sort tell type types use used
    using various want way ways wish
""")

_COUNTING = """
    one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty
"""
NUMBERS: dict[str, float] = {word: value for value, word in enumerate(_COUNTING.split(), 1)}
NUMBERS |= {
    "half": 0.5,
    "quarter": 0.25,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "eighty": 80,
}

# An index whose language is not yet known is read with these, so the commonest
# prepositions and negations of other languages are here too.
PREPOSITIONS = word_set("""
    about against at by for from in into of on over to under with
    avec con für mit para pour voor для
""")
NEGATING_WORDS = (
    *("without", "no", "not", "non", "never", "nor", "except", "excluding", "minus", "cannot"),
    *(
        "ohne",
        "kein",
        "keine",
        "nicht",
        "sans",
        "pas",
        "sin",
        "senza",
        "sem",
        "zonder",
        "без",
        "не",
    ),
)
NEGATING_PREFIXES = ("un", "non", "in", "im", "dis")
