import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from shiftax import AdaptedClassifier, adapt
from table_files import TOY_LABELS, TOY_X

SOURCE = pd.DataFrame(TOY_X, columns=["x", "y"])
TARGET = (SOURCE * [3, 1] + [5, 0])[["y", "x"]]


def test_it_is_adapt_and_survives_clone_and_pickle():
    settings = {"regularization": 0.5}
    estimator = clone(AdaptedClassifier("jda", settings=settings))
    estimator = pickle.loads(pickle.dumps(estimator.fit(SOURCE, TOY_LABELS, X_target=TARGET)))
    model = adapt(SOURCE, TOY_LABELS, TARGET, method="jda", **settings)
    np.testing.assert_array_equal(estimator.predict_proba(TARGET), model.predict_proba(TARGET))
    assert estimator.score(TARGET, TOY_LABELS) == 1
    assert (estimator.classes_.tolist(), estimator.model_.columns) == (["a", "b"], ("x", "y"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")
def test_scikit_learns_estimator_checks():
    results = check_estimator(AdaptedClassifier("source_only"), on_skip=None, on_fail=None)
    others = {one["check_name"]: one["exception"] for one in results if one["status"] != "passed"}
    # It does not apply: the estimator takes NumPy arrays, and claims no Array API support.
    others.pop("check_array_api_input", None)
    assert not others and len(results) > 40
