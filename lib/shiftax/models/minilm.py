"""The sentence encoder all-MiniLM-L6-v2: a six-layer BERT (Wang et al. 2020) with mean pooling."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from shiftax.kernels import unit_rows
from shiftax.models import weights
from shiftax.models.attention import attend
from shiftax.models.network import Variables

WIDTH = 384
# The length that it was trained on. The rest of a text is not read.
MAX_TOKENS = 128
_HEADS, _DEPTH, _VOCABULARY, _POSITIONS = 12, 6, 30_522, 512
_EPSILON = 1e-12
_REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_OFFLINE = (
    "Check the connection, or use it once on a machine that has one and copy that machine's "
    "Hugging Face cache (~/.cache/huggingface/hub) here."
)
WEIGHTS = weights.HubFile(
    *_REVISION, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db", remedy=_OFFLINE
)
_TOKENIZER = weights.HubFile(
    *_REVISION,
    "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    "tokenizer.json",
    _OFFLINE,
)


class _Block(nn.Module):
    @nn.compact
    def __call__(self, tokens: jax.Array, mask: jax.Array) -> jax.Array:
        query, key, value = (
            nn.Dense(WIDTH, name=name)(tokens).reshape(*mask.shape, WIDTH)
            for name in ("query", "key", "value")
        )
        x = attend(query, key, value, WIDTH // _HEADS, mask).reshape(tokens.shape)
        tokens = nn.LayerNorm(_EPSILON, name="norm1")(tokens + nn.Dense(WIDTH, name="mix")(x))
        x = nn.Dense(4 * WIDTH, name="fc1")(tokens)
        x = nn.Dense(WIDTH, name="fc2")(0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)))
        return nn.LayerNorm(_EPSILON, name="norm2")(tokens + x)


class MiniLM(nn.Module):
    """Maps token ids [n, length], of which `mask` marks the real ones, to unit rows [n, 384]."""

    @nn.compact
    def __call__(self, ids: jax.Array, mask: jax.Array) -> jax.Array:
        tokens = nn.Embed(_VOCABULARY, WIDTH, name="word_embeddings")(ids)
        tokens += nn.Embed(_POSITIONS, WIDTH, name="position_embeddings")(jnp.arange(ids.shape[1]))
        tokens += nn.Embed(2, WIDTH, name="token_type_embeddings")(jnp.zeros((), int))
        tokens = nn.LayerNorm(_EPSILON, name="LayerNorm")(tokens.reshape(-1, WIDTH))
        for index in range(_DEPTH):
            tokens = _Block(name=f"block{index}")(tokens, mask)
        return unit_rows(jnp.sum(tokens.reshape(*ids.shape, WIDTH), axis=1, where=mask[..., None]))


def load() -> Variables:
    """The published weights, which are downloaded on first use."""
    ids = np.zeros((1, 2), np.int32)
    shapes = jax.eval_shape(MiniLM().init, jax.random.key(0), ids, ids == 0)
    return weights.read(WEIGHTS.fetch(), shapes, _checkpoint_name, expected="MiniLM weights")


def tokenizer() -> Callable[[Sequence[str]], list[list[int]]]:
    """A function from texts to their token ids, without padding."""
    import tokenizers

    published = json.loads(_TOKENIZER.fetch().read_bytes())  # It truncates to MAX_TOKENS.
    loaded: Any = tokenizers.Tokenizer.from_str(json.dumps(published | {"padding": None}))
    # Version 1 encodes only once compiled, and `transformers` needs an earlier version.
    compiled = loaded.compile() if hasattr(loaded, "compile") else loaded
    return lambda texts: [encoding.ids for encoding in compiled.encode_batch(list(texts))]


def _checkpoint_name(layer: str) -> str:
    if not layer.startswith("block"):
        return f"embeddings.{layer}"
    return weights.renamed(
        layer,
        (r"block(\d+)", r"encoder.layer.\1"),
        (r"(query|key|value)", r"attention.self.\1"),
        (r"mix", r"attention.output.dense"),
        (r"norm1", r"attention.output.LayerNorm"),
        (r"fc1", r"intermediate.dense"),
        (r"fc2", r"output.dense"),
        (r"norm2", r"output.LayerNorm"),
    )
