import pytest

from qd_middleware import Middleware, Need, QdError, Stage, predictor, register_predictor
from qd_middleware.config.settings import Settings
from qd_middleware.strategies import registry
from qd_middleware.strategies.registry import open_plugins


class Configured:
    name, stage = "configured", Stage.FINAL

    def __init__(self, strength=1):
        self.strength, self.closed = strength, False

    async def propose(self, case):
        return None

    async def close(self):
        self.closed = True


class Letters:
    name, needs, closed = "letters", Need.TEXT, 0

    def __init__(self, of="aeiou"):
        self._of = of

    def __call__(self, evidence):
        return sum(letter in self._of for letter in evidence.text)

    def close(self):
        Letters.closed += 1


@pytest.fixture(autouse=True)
def _nothing_registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


async def test_a_strategy_takes_its_settings_and_is_closed():
    settings = Settings(plugins=(f"{__name__}:Configured",), plugin={"configured": {"strength": 3}})
    async with open_plugins(settings) as plugins:
        made = plugins.strategies["configured"]
        assert (made.strength, made.closed) == (3, False)
    assert made.closed


@pytest.mark.parametrize(
    ("tables", "message"),
    [({"configured": {"strenth": 3}}, "strenth"), ({"absent": {}}, "no class in `plugins`")],
)
async def test_wrong_settings_name_the_plugin(tables, message):
    with pytest.raises(QdError, match=rf"\[plugin\.{min(tables)}\].*{message}"):
        await open_plugins(
            Settings(plugins=(f"{__name__}:Configured",), plugin=tables)
        ).__aenter__()


def test_a_predictor_takes_its_settings_is_explained_and_is_closed(
    upstream, sample_index, tmp_path
):
    config = tmp_path / "qd.toml"
    config.write_text(f'plugins = ["{__name__}:Letters"]\n[plugin.letters]\nof = "r"\n')
    closed = Letters.closed

    @predictor(Need.TOP_SCORES)
    def hits(evidence):
        return len(evidence.scores)

    register_predictor(hits)
    with Middleware(upstream, sample_index, config=config) as qd:
        values = qd.explain("sourdough starter", mode="off").predictors
    assert (values["letters"], values["hits"] > 0, Letters.closed) == (3, True, closed + 1)


def test_a_shipped_name_is_taken():
    with pytest.raises(QdError, match='"nqc" is taken'):
        register_predictor(type("Nqc", (Letters,), {"name": "nqc"}))
