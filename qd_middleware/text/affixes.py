"""The derivational affixes of English.

An affix is "reliable" when a word that seems to have it nearly always does, as with -ness. The
others, such as -er, begin or end many words by chance.
"""

from typing import NamedTuple


class Suffix(NamedTuple):
    text: str
    attaches_to: str
    """The parts of speech of its bases, as WordNet's letters: n, v, a and r."""
    reliable: bool
    replaces: tuple[str, ...]
    """Endings that the base loses: "decision" is "decide" with -sion for -de."""


# An entry has the suffix ("!" if reliable), its bases' parts of speech, and endings it replaces.
_SUFFIXES = """
    ness! anv; less! nv; ful! nv; ment! va; ship! na; hood! na; dom na; ward! nar; wise! n
    like! n; some nva; ly! an le; ally! a; ish! na; ism! nav y; ist! nav y ism; ize! na y
    ise na y; ify! na y; ion! va; ation! v; ication! v y; ition! v; ution! v ve; sion! v d de t
    ssion! v t de ed; ption! v be ve; tion! v e; ity! an; ility! a le; ty a; ety a ous; cy! an t te
    ance! va ant; ence! va ent; ancy! v; ency! v; ant v ate; ent v; able! vn ate; ible! vn
    al! nva a um us is y; ial! n y; ual! n; ar nv; ular! n le; ic! n y a ia ism is; ical! n y
    atic! n a; tic! n sis sy; ive! vn; ative! v; itive! v; sive! v d de; ous! n y; ious! n y ion
    uous! nv; ary! nv; ory! v; atory! v; ery nv; ry n; er vna y; or v; ator! v; eer n; ier n; ee v
    ess n; ette n; let n; ling n; age nv; ure v; ature v; ate na; en an; ian! n y ia a
    an n a o; ern n; ese n a; ite n; oid! n; y nv; th av; ster na; ium n
"""


def _suffix(entry: str) -> Suffix:
    text, attaches_to, *replaces = entry.split()
    name = text.removesuffix("!")
    return Suffix(name, attaches_to, name != text, tuple(replaces))


SUFFIXES = tuple(_suffix(entry) for entry in _SUFFIXES.strip().replace("\n", ";").split(";"))
SUFFIXES_OF_BOUND_BASES = ("ify", "ity", "ist", "ure", "ance", "able", "ic", "al")

_RELIABLE_PREFIXES = """
    anti counter dis extra fore hyper hypo infra inter intra mal mid mis multi non out over post
    pre pseudo semi sub super trans ultra un under up
"""
_OTHER_PREFIXES = "a ab ad be bi co com con de em en ex il im in ir per pro re sur tri uni"
PREFIXES = dict.fromkeys(_RELIABLE_PREFIXES.split(), True) | dict.fromkeys(
    _OTHER_PREFIXES.split(), False
)

# Greek and Latin roots that occur only in compounds, or mean something else alone.
_COMBINING_FORMS = """
    aero agri anthropo astro audio auto biblio bio cardio chrono cyber cyto eco electro ethno geo
    hemo hetero homo hydro kilo litho macro mega meta micro milli mini mono nano neo neuro ortho
    osteo paleo para patho peri philo phono photo physio poly psycho socio techno tele thermo
    cide cracy crat gen gram graph itis logy ology meter metry nomy osis pathy phile phobia phone
    scope sphere
"""
COMBINING_FORMS = frozenset(_COMBINING_FORMS.split())

# Latin verbs that English has only with a prefix, as in "reduce", "produce" and "induce".
_LATIN_PREFIXES = """
    ab ac ad af ap as at col com con cor de dis e ef ex im in inter intro ob oc op per pre pro re
    sub suc sup sus trans
"""
_LATIN_ROOTS = """
    cede ceed ceive cept cess claim clude cur dict duce duct fect fer fine flect flict form fuse
    gress hibit ject mit pel pend plete ply port pose pound press quire scribe sent serve sist
    solve spect spire struct sume tain tend tract tribute vene vent verse vert vise voke volve
"""
LATIN_VERBS = {
    prefix + root: (prefix, root)
    for prefix in _LATIN_PREFIXES.split()
    for root in _LATIN_ROOTS.split()
}
