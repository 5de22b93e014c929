"""Loading a publisher's model, and calling an embeddings endpoint."""

import json

import numpy as np
import pytest

from qd_middleware.config.settings import EmbedderSettings
from qd_middleware.embedding.embedder import Embedder, unpack
from qd_middleware.embedding.encoders import EmbedderFault, OnnxEncoder
from qd_middleware.embedding.model_files import find_model
from qd_middleware.util.errors import QdError
from tests.proxy.talk import running_node

SAFETENSORS = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = "how to replace the washer of a leaking tap"


@pytest.fixture(scope="module")
def default():
    return Embedder(EmbedderSettings())


@pytest.fixture(scope="module")
def files():
    return find_model(SAFETENSORS, None)


@pytest.fixture
def declaring(files, tmp_path):
    """`declaring({file: content})` gives the settings of a model folder with those files."""

    def make(declared, **settings):
        folder = tmp_path / str(len([*tmp_path.iterdir()]))
        (folder / "1_Pooling").mkdir(parents=True)
        (folder / "model.onnx").symlink_to(files.onnx)
        (folder / "tokenizer.json").symlink_to(files.tokenizer)
        for name, content in declared.items():
            (folder / name).write_text(json.dumps(content))
        return EmbedderSettings(str(folder), **settings)

    return make


def test_safetensors_give_the_vectors_of_the_same_models_onnx_export(default):
    converted = Embedder(EmbedderSettings(SAFETENSORS))
    assert converted.query(TEXT).vector @ default.query(TEXT).vector > 0.98


def test_vectors_are_cached_under_the_keys_of_release_0_1_0(default):
    assert default.identity == 4301076118711522880


def test_declared_prompts_are_used_unless_the_settings_give_others(declaring):
    prompts = {"config_sentence_transformers.json": {"prompts": {"query": "q: ", "passage": "p: "}}}
    plain, prompted = Embedder(declaring({})), Embedder(declaring(prompts))
    assert np.array_equal(prompted.query(TEXT).vector, plain.query(f"q: {TEXT}").vector)
    assert prompted.document(TEXT) == plain.document(f"p: {TEXT}")
    assert Embedder(declaring(prompts, document_prefix="")).document(TEXT) == plain.document(TEXT)


def test_declared_pooling_gives_other_vectors_under_other_keys(declaring):
    mean = Embedder(declaring({}))
    first = Embedder(declaring({"1_Pooling/config.json": {"pooling_mode_cls_token": True}}))
    assert mean.query(TEXT).vector @ first.query(TEXT).vector < 0.9
    assert mean.key(TEXT) != first.key(TEXT)


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, "pooling_mode_max_tokens"),
        ({"modules.json": [{"type": "sentence_transformers.models.Dense"}]}, "Dense module"),
    ],
)
def test_what_cannot_be_honoured_is_refused(declaring, declared, cause):
    with pytest.raises(QdError, match=cause):
        Embedder(declaring(declared))


def test_another_architecture_is_refused_with_a_way_out(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    (tmp_path / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(QdError, match=r'"mpnet"\. Export it to ONNX'):
        Embedder(EmbedderSettings(str(tmp_path)))


@pytest.fixture
def endpoint(files):
    """It serves a real model, in reverse order, and with every cosine squeezed above 0.8."""
    encoder = OnnxEncoder(files)

    def embed(exchange):
        vectors = encoder.encode(exchange.read().json["input"], 128)
        data = [{"index": n, "embedding": [*v.tolist(), 2]} for n, v in enumerate(vectors)]
        exchange.reply(body=json.dumps({"data": data[::-1]}).encode())

    with running_node() as node:
        node.behave = embed
        yield node


def test_an_endpoint_gets_the_model_and_the_key(endpoint, monkeypatch):
    monkeypatch.setenv("QD_EMBEDDER_KEY", "secret")
    embedder = Embedder(EmbedderSettings("mini", endpoint=f"{endpoint.url}/v1/embeddings"))
    assert embedder.documents([TEXT, "bread"]) == [*map(embedder.document, [TEXT, "bread"])]
    seen = endpoint.seen[-1]
    assert (seen.target, seen.json["model"]) == ("/v1/embeddings", "mini")
    assert seen.headers["Authorization"] == "Bearer secret"


def test_another_models_cosines_are_put_on_the_default_scale(endpoint, default):
    texts = ["fix a dripping faucet", "a history of the Roman empire"]
    served, own = (
        each.query(TEXT).cosines(unpack(each.documents(texts)))
        for each in (Embedder(EmbedderSettings("mini", endpoint=endpoint.url)), default)
    )
    assert served == pytest.approx(own, abs=0.06)


@pytest.mark.parametrize(("status", "body"), [(500, b"{}"), (200, b"<p>"), (200, b'{"data": []}')])
def test_a_bad_reply_of_the_endpoint_is_one_error(endpoint, status, body):
    embedder = Embedder(EmbedderSettings("mini", endpoint=endpoint.url))
    endpoint.answers(status, body)
    with pytest.raises(EmbedderFault, match=r"embedder\.endpoint"):
        embedder.query(TEXT)
