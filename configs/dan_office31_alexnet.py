"""Wang and Sun's own protocol: fine-tuning AlexNet on Office-31.

    shiftax run --config=dan_office31_alexnet --config.weights=alexnet.safetensors

It needs ImageNet weights in torchvision's layout, and a GPU. This project has not reproduced the
paper's figures. The optimizer's settings are those of DAN's released code.
"""

from ml_collections import ConfigDict

from shiftax import benchmarks

TASKS = (
    *("amazon->webcam", "dslr->webcam", "webcam->dslr"),
    *("amazon->dslr", "dslr->amazon", "webcam->amazon"),
)
PUBLISHED = {
    "source_only": (60.6, 95.0, 99.1, 59.0, 49.7, 46.2),
    "dan": (66.9, 96.3, 99.3, 66.3, 52.2, 49.4),
    "dan_dc_fc6": (67.3, 96.0, 99.1, 66.0, 51.5, 49.6),
    "dan_dc_oracle": (69.0, 96.2, 99.5, 67.0, 52.5, 50.2),
}


def get_config() -> ConfigDict:
    config = benchmarks.get_config("dan_office31")
    config.backbone = "alexnet"
    config.network = "backbone"
    config.preprocessing = ()
    config.steps = 10_000
    config.batch_size = 64
    config.learning_rate = 0.001
    config.weight_decay = 0.0005
    config.confusion_weight = 0.1
    config.decay_rate = 0.001 * config.steps  # DAN's released (1 + 0.001·step)^−0.75.
    config.layer_rates = (("fc8", 10.0),)
    config.frozen = ("conv1", "conv2", "conv3")
    config.augmentation = "crop_flip"
    config.mmd_estimator = "linear"
    config.published = {
        row: dict(zip(TASKS, figures, strict=True)) for row, figures in PUBLISHED.items()
    }
    return config
