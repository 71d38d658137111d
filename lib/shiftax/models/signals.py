"""A 1-D convolutional network for windows of a signal, after AdaTime's (Ragab et al. 2023)."""

import flax.linen as nn
import jax

from shiftax.errors import ShiftaxError

_KERNEL_SIZES = (9, 7, 5)


class SignalNetwork(nn.Module):
    """Three convolutions of stride 2, each with batch norm and ReLU, and then a mean over time.

    It takes windows [n, time, channels] of any length. The layers are conv1 to conv3, norm1 to
    norm3 and fc4, and the named activations are "pooled" and the logits.

    Attributes:
        num_classes: outputs of fc4.
        width: channels of the first convolution. The others have twice as many.
        dropout: its rate, before fc4.
    """

    num_classes: int
    width: int = 32
    dropout: float = 0.2

    @nn.compact
    def __call__(self, windows: jax.Array, *, training: bool) -> dict[str, jax.Array]:
        if windows.ndim != 3:
            raise ShiftaxError(
                f"SignalNetwork cannot take rows of shape {windows.shape[1:]}. "
                "Pass windows as [n, time, channels]."
            )
        x = windows
        for layer, size in enumerate(_KERNEL_SIZES, start=1):
            x = nn.Conv(self.width * min(layer, 2), size, 2, use_bias=False, name=f"conv{layer}")(x)
            x = nn.relu(nn.BatchNorm(not training, momentum=0.9, name=f"norm{layer}")(x))
        pooled = x.mean(axis=1)
        x = nn.Dropout(self.dropout, deterministic=not training)(pooled)
        return {"pooled": pooled, "logits": nn.Dense(self.num_classes, name="fc4")(x)}
