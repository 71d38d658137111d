import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from shiftax.benchmarks.datasets.digits import demo_digits


def test_the_two_sets_show_the_same_digits_on_one_scale():
    digits = demo_digits()
    uci, mnist = digits["uci"], digits["mnist"]
    assert (uci.x.shape, mnist.x.shape) == ((1797, 64), (5000, 64))
    for x, y in [uci, mnist]:
        assert (x.min(), x.max(), y.dtype) == (0, 1, np.int32)
    assert KNeighborsClassifier(1).fit(*mnist).score(*uci) > 0.6
