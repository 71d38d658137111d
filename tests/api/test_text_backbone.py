"""Free text through the pretrained encoder. Quick tests put a bag of words in its place."""

import types
import zlib

import huggingface_hub
import numpy as np
import pandas as pd
import pytest

import shiftax
from marks import slow_to_compile
from shiftax import ShiftaxError
from shiftax.cli.main import main
from shiftax.data.reading import embedding
from shiftax.ensemble import combine
from shiftax.models import minilm

SYNONYMS = {"superb": "good", "awful": "bad"}


def reviews(words):
    texts = [f"it was {words[row % 2]} on day {row} of {row % 7}" for row in range(60)]
    return pd.DataFrame({"review": texts}), np.arange(60) % 2


(SOURCE, LABELS), (TARGET, TRUTH) = reviews(["bad", "good"]), reviews(["awful", "superb"])


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """The texts that reached the network."""
    seen = []

    def vector(word):
        seed = zlib.crc32(SYNONYMS.get(word, word).encode())
        return np.random.default_rng(seed).normal(size=minilm.WIDTH)

    def stream(texts):
        seen.extend(texts)
        for at in reversed(range(len(texts))):
            yield [at], sum(map(vector, ["", *texts[at].split()]))[None]

    monkeypatch.setenv("SHIFTAX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(embedding, "text_encoder", lambda: types.SimpleNamespace(stream=stream))
    monkeypatch.chdir(tmp_path)
    return seen


@slow_to_compile
def test_the_encoder_is_a_view_beside_the_wording_and_each_text_is_embedded_once(encoded):
    model = shiftax.adapt(SOURCE, LABELS, TARGET, method=combine("a", ["coral"]), backbone="minilm")
    model.save("model")
    assert (shiftax.load("model").predict(TARGET) == TRUTH).all()
    views = {row["candidate"].partition(", on the ")[2] for row in model.ranking}
    assert views == {"wording", "meaning", ""} and len(encoded) == len(set(encoded))


@pytest.mark.filterwarnings("ignore:Label shift is ambiguous")
def test_nothing_is_loaded_unless_asked_and_the_notes_suggest_it(encoded):
    model = shiftax.adapt(SOURCE, LABELS, TARGET, method="source_only")
    assert not encoded and 'backbone="minilm"' in " ".join(model.notes)


def test_the_commands_take_the_backbone(encoded, capsys):
    SOURCE.assign(label=LABELS).to_csv("source.csv", index=False)
    TARGET.to_csv("target.csv", index=False)
    files = "--source=source.csv", "--target=target.csv", "--workdir=out"
    main(["fit", *files, "--method=source_only", "--backbone=minilm"])
    main(["predict", "--model=out/model", "--input=target.csv", "--output=new.csv"])
    assert (pd.read_csv("new.csv").prediction == TRUTH).all()
    main(["embed", "--input=source.csv", "--output=x.npz"])
    np.testing.assert_array_equal(np.load("x.npz")["x"], embedding.embed_texts([*SOURCE.review]))
    np.testing.assert_array_equal(np.load("x.npz")["label"], LABELS)


@pytest.mark.parametrize(
    ("x", "backbone", "message"),
    [
        (np.eye(60, 3), "minilm", "is for free text, and source_x has none"),
        (SOURCE, "bert", "minilm"),
    ],
)
def test_mistakes_are_named(encoded, x, backbone, message):
    with pytest.raises(ShiftaxError, match=message):
        shiftax.adapt(x, LABELS, x, backbone=backbone)


def test_offline_the_error_says_what_to_do(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(ShiftaxError, match=r"(?s)Cannot download .*MiniLM.*copy that machine's"):
        embedding.TextEncoder()


@pytest.mark.slow
def test_embeddings_match_the_onnx_model_padded_or_not():
    import onnxruntime

    revision = "751bff37182d3f1213fa05d7196b954e230abad9"
    path = huggingface_hub.hf_hub_download(
        "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", revision=revision
    )
    session, encoder = onnxruntime.InferenceSession(path), embedding.text_encoder()
    texts = [
        "a long story " * 99,
        "Hello, wörld!",
        "",
        "a b c d e f g h i j k l m n",
        "文 😀 x" * 9,
    ]
    ids = encoder.tokenize(texts)
    assert ids[1] == [101, 7592, 1010, 2088, 999, 102] and [len(ids[0]), len(ids[3])] == [128, 16]
    for row, found in zip(ids, embedding.embed_texts(texts), strict=True):
        inputs = {"input_ids": [row], "attention_mask": [[1] * len(row)]}
        mean = session.run(None, inputs | {"token_type_ids": [[0] * len(row)]})[0][0].mean(axis=0)
        np.testing.assert_allclose(found, mean / np.linalg.norm(mean), atol=1e-5)
