"""DAN and CAT under label shift, with and without `reweight_classes`, on frozen DINOv2-small.

    shiftax run --config=reweight_images

The suite `images` is a sample of PACS and of solar cells in the data folder; see docs/data.md.
`--config.suites=pacs` downloads all of PACS instead. Every row has the same dense network and
preprocessing, and the objectives' defaults. `scaling_only` trains on the source's loss alone,
but its features are z-scored by domain as the others' are.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("images",)
    config.seeds = (0, 1, 2)
    config.backbone = "dinov2_small"
    config.network = "dense"
    config.rows = {
        "dan_dc_reweighted": {"method": "dan_dc", "reweight_classes": True},
        "rrevgrad_cat_reweighted": {"method": "rrevgrad_cat", "reweight_classes": True},
    }
    config.methods = (
        *("scaling_only", "dan_dc", "dan_dc_reweighted"),
        *("rrevgrad_cat", "rrevgrad_cat_reweighted"),
    )
    config.baseline = "scaling_only"
    return config
