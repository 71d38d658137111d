"""The `auto` ensemble against scikit-learn models on real tables, with and without label shift.

    shiftax run --config=auto_tables

It reads the group `tables` from the data folder; docs/data.md describes it.
"""

import numpy as np
from ml_collections import ConfigDict
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.suites = ("tables", "tables_skewed")
    config.methods = ("linear", "random_forest", "auto", "auto_told_shares")
    config.rows = {
        "linear": {
            "method": "source_only",
            "classifier": LogisticRegression(max_iter=1000),
            "regressor": RidgeCV(np.logspace(-4, 3, 15)),
        },
        "random_forest": {
            "method": "source_only",
            "classifier": RandomForestClassifier(),
            "regressor": RandomForestRegressor(),
        },
        "auto_told_shares": {"method": "auto", "target_shares": "actual"},
    }
    return config
