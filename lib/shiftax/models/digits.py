"""The small convolutional network of the digit experiments (Deng, Luo and Zhu 2019)."""

import flax.linen as nn
import jax


class DigitNetwork(nn.Module):
    """Two 5 × 5 convolutions, each with batch norm, ReLU and pooling, then fc3 and fc4."""

    num_classes: int

    @nn.compact
    def __call__(self, images: jax.Array, *, training: bool) -> dict[str, jax.Array]:
        x = images.reshape(*images.shape[:3], -1)
        for index, channels in ((1, 20), (2, 50)):
            x = nn.Conv(channels, (5, 5), padding="VALID", use_bias=False, name=f"conv{index}")(x)
            x = nn.BatchNorm(not training, momentum=0.9, name=f"norm{index}")(x)
            x = nn.max_pool(nn.relu(x), (2, 2), (2, 2))
        hidden = nn.relu(nn.Dense(500, name="fc3")(x.reshape(len(x), -1)))
        logits = nn.Dense(self.num_classes, name="fc4")(hidden)
        return {"fc3": hidden, "fc4": logits, "logits": logits}
