import pytest

# Run by `make test-slow`, and still without XLA's optimiser, since its arrays are tiny.
slow_to_compile = pytest.mark.slow(optimised=False)
