import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.dsl.syntax import Role, Syntax, wording


@pytest.mark.parametrize(
    ("syntax", "text", "loose", "plain"),
    [
        (Syntax.PLAIN, 'High-speed "desk fan" XR-2040 C++ 27', "high speed 27", None),
        (Syntax.PLAIN, "fan -noisy AND cheap", "fan noisy and cheap", None),
        (Syntax.LUCENE, "(desk fan) -noisy NOT loud !big", "desk fan", "desk fan"),
        (Syntax.LUCENE, '+desk "ceiling fan"~2 quiet', "quiet", "desk ceiling fan quiet"),
        (Syntax.LUCENE, "status:(new OR used) fan title:desk", "fan", "fan desk"),
        (Syntax.LUCENE, "price:[1 TO 5] fan -(a OR (b c)) quiet", "fan quiet", "fan quiet"),
        (Syntax.LUCENE, "fa* desk~1 quiet^2 /a b/ cheap", "cheap", "fa desk quiet cheap"),
        (Syntax.LUCENE, "desk AND fan OR ANDES", "andes", "desk fan ANDES"),
        (
            Syntax.SIMPLE,
            'desk +fan -"very loud" | well-made',
            "desk well made",
            "desk fan well-made",
        ),
        (Syntax.SIMPLE, "desk + fan quiet", "quiet", "desk fan quiet"),
    ],
)
def test_only_ordinary_words_are_loose(syntax, text, loose, plain):
    read = wording(text, syntax)
    assert " ".join(word.text for word in read.words(Role.LOOSE)) == loose
    assert read.plain == (plain or text)


pieces = st.sampled_from([*'ab1É "()+-!:\\/[]~^*|', " AND ", "NOT "])


@given(text=st.lists(pieces, max_size=20).map("".join), syntax=st.sampled_from(Syntax))
def test_loose_words_stand_where_they_are_said_to(text, syntax):
    found = wording(text, syntax).words(Role.LOOSE, Role.JOINED)
    assert [text[word.start : word.end].lower() for word in found] == [word.text for word in found]
