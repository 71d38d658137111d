import jax
import pytest


@pytest.fixture(autouse=True)
def quick_compilation():
    """These programs are tiny, so optimizing them would take far longer than running them."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
