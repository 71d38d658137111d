import jax
import numpy as np
import pytest
from flax import traverse_util

from shiftax import deep, models
from shiftax.data.reading import images


class Losses(deep.Monitor):
    def __init__(self):
        super().__init__()
        self.values = []

    def report(self, step, problem, state, terms):
        self.values.append(terms["classification"])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_on_photographs_the_loss_falls_and_only_unfrozen_layers_move(dtype, benchmark_data):
    def photographs(domain):
        folder = benchmark_data("office31") / "office31" / domain / "images"
        paths = [path for name in ("bike", "mug") for path in sorted((folder / name).iterdir())[:6]]
        return images.ImageRows(paths, size=80)

    network = models.pretrained("resnet50", num_classes=2, dtype=dtype)
    start = network.pretrained["params"]["backbone"]
    *frozen, last = start
    training = deep.Training(
        steps=24,
        batch_size=6,
        frozen=tuple(f"backbone/{name}" for name in frozen),
        layer_rates=(("backbone", 0.1),),
        augmentation="crop_flip",
        crop_size=64,
    )
    fitted = deep.fit(
        photographs("amazon"),
        np.repeat([0, 1], 6),
        photographs("webcam"),
        num_classes=2,
        # Between batches this small, a full-weight MMD is noise that drowns the classification.
        objective=deep.OBJECTIVES["dan_dc"](mmd_weight=0.1),
        seed=0,
        network=network,
        training=training,
        monitor=(losses := Losses()),
    )
    assert np.mean(losses.values[-6:]) < np.mean(losses.values[:3]) / 2
    same = jax.tree.map(np.array_equal, fitted.params["backbone"], start)
    assert {path[0] for path, kept in traverse_util.flatten_dict(same).items() if not kept} == {
        last
    }
