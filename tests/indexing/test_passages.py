from qd_middleware.indexing.passages import passages


def numbered(count):
    return " ".join(f"w{n}" for n in range(count))


def test_a_short_text_has_no_passages():
    assert passages("Taps", f"Taps {numbered(179)}") == []


def test_passages_cover_the_text_once_each_under_the_heading():
    found = [each.split() for each in passages("Mixer taps", f"Mixer taps {numbered(270)}")]
    assert [each[:2] for each in found] == [["Mixer", "taps"]] * 3
    assert [word for each in found for word in each[2:]] == numbered(270).split()


def test_a_very_long_text_is_sampled_to_its_end():
    found = passages("", numbered(3600))
    assert [each.split()[0] for each in found] == [f"w{300 * n}" for n in range(12)]
