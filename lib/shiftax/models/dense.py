"""The dense layers that adapt feature vectors."""

import flax.linen as nn
import jax


class DenseHead(nn.Module):
    """Two hidden layers with dropout, then the logits, named fc6, fc7 and fc8 as in AlexNet."""

    num_classes: int
    width: int = 256
    dropout: float = 0.5

    @nn.compact
    def __call__(self, x: jax.Array, *, training: bool) -> dict[str, jax.Array]:
        activations = {}
        x = jax.lax.collapse(x, 1)
        for name in ("fc6", "fc7"):
            activations[name] = nn.relu(nn.Dense(self.width, name=name)(x))
            x = nn.Dropout(self.dropout, deterministic=not training)(activations[name])
        logits = nn.Dense(self.num_classes, name="fc8")(x)
        return {**activations, "fc8": logits, "logits": logits}
