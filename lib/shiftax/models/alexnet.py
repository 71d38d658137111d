"""AlexNet (Krizhevsky et al. 2012), with the layer sizes of torchvision's version."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from shiftax.models import imagenet

_TORCHVISION_NAMES = {
    "conv1": "features.0",
    "conv2": "features.3",
    "conv3": "features.6",
    "conv4": "features.8",
    "conv5": "features.10",
    "fc6": "classifier.1",
    "fc7": "classifier.4",
}


class AlexNet(nn.Module):
    """Maps images [n, 224, 224, 3] in [0, 1] to named float32 activations.

    `fc6` and `fc7` are taken after the ReLU and before dropout, which draws from the "dropout"
    stream. `fc8` and `logits` are the same array.

    Attributes:
        num_classes: outputs of fc8. With None the network ends at fc7.
        hidden_size: outputs of fc6 and of fc7.
        dtype: precision of the products. Parameters stay in float32.
    """

    num_classes: int | None = None
    hidden_size: int = 4096
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array, *, training: bool) -> dict[str, jax.Array]:
        def convolve(name: str, x: jax.Array, channels: int, size: int) -> jax.Array:
            stride, padding = (4, 2) if name == "conv1" else (1, size // 2)
            layer = nn.Conv(channels, (size, size), stride, padding, dtype=self.dtype, name=name)
            return nn.relu(layer(x))

        def pool(x: jax.Array) -> jax.Array:
            return nn.max_pool(x, (3, 3), (2, 2))

        x = pool(convolve("conv1", imagenet.standardize(images), 64, 11))
        x = pool(convolve("conv2", x, 192, 5))
        x = convolve("conv3", x, 384, 3)
        x = convolve("conv4", x, 256, 3)
        x = pool(convolve("conv5", x, 256, 3))
        x = x.transpose(0, 3, 1, 2).reshape(len(x), -1)  # fc6 was trained with channels first

        activations = {}
        for name in ("fc6", "fc7"):
            x = nn.relu(nn.Dense(self.hidden_size, dtype=self.dtype, name=name)(x))
            activations[name] = x.astype(jnp.float32)
            x = nn.Dropout(0.5, deterministic=not training)(x)
        if self.num_classes is not None:
            fc8 = nn.Dense(self.num_classes, kernel_init=nn.initializers.normal(0.01), name="fc8")
            activations["fc8"] = activations["logits"] = fc8(x)
        return activations


def checkpoint_name(layer: str) -> str:
    """Gives the name that torchvision has for a pretrained layer: conv1 to conv5, fc6 or fc7."""
    return _TORCHVISION_NAMES[layer]
