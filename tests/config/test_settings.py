import pytest

from qd_middleware.config.settings import Settings, read_settings
from qd_middleware.strategies.registry import open_plugins
from qd_middleware.util.errors import QdError


def read(tmp_path, text):
    (tmp_path / "qd.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_settings(tmp_path / "qd.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[index.docs]\nefort = 1",
            'unknown setting "efort" in .index.docs.. Did you mean "effort"',
        ),
        ("[index.docs.v2]", "a dot needs quotes"),
        ("[index.a]\n[index.docs]\neffort = 2", "index.docs.effort: Expected `float` <= 1"),
        ("[upstrem]", 'Did you mean "upstream"'),
        ("[index", "not valid TOML"),
        ("state = 'x'".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    with pytest.raises(QdError, match=message):
        read(tmp_path, text)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert read(tmp_path, '\ufeff[index."docs.v2"]\r\neffort = 1\r\n').index["docs.v2"].effort == 1


async def test_an_unknown_strategy_lists_the_known_ones(tmp_path):
    with pytest.raises(QdError, match=r'"semantik" is unknown\. Choose from spelling, .*semantic'):
        await open_plugins(read(tmp_path, '[index.docs]\nstrategies = ["semantik"]')).__aenter__()


@pytest.mark.parametrize(
    ("expression", "entry"),
    [
        ("shop", "shop"),
        ("docs-1", "docs-*"),
        ("docs-*", "docs-*"),
        ("docs-*,-docs-old", "docs-*"),
        ("shop,docs-1", "shop"),
        ("shop,orders", None),
        ("sho*", None),
        ("_all", None),
        ("", None),
    ],
)
def test_an_expression_is_rescued_only_if_all_of_it_is_named(expression, entry):
    assert Settings().naming("shop", "docs-*").entry_for(expression) == entry
