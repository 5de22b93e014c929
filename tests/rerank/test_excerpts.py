from qd_middleware.rerank.excerpts import excerpts
from qd_middleware.text.languages import ENGLISH


def test_a_long_page_is_read_by_its_title_and_the_part_that_answers():
    page = f"Bucket guide {'filler text ' * 400}The quota is 100 buckets. {'more filler ' * 400}"
    [read] = excerpts("what is the quota", [page], ENGLISH)
    assert read.startswith("Bucket guide")
    assert "The quota is 100 buckets." in read
    assert len(read.split()) == 180


def test_short_texts_stay_whole():
    texts = ["Red lamp", "", " ".join(f"word{n}" for n in range(100))]
    assert excerpts("lamp", texts, ENGLISH) == excerpts("absent", texts, ENGLISH) == texts
