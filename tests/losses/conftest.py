import jax
import pytest


@pytest.fixture(autouse=True)
def quick_compilation(request):
    """Quick tests spend their time compiling for tiny arrays. Slow tests get the full optimiser."""
    flag = "jax_disable_most_optimizations"
    before = jax.config.read(flag)
    jax.config.update(flag, request.node.get_closest_marker("slow") is None)
    yield
    jax.config.update(flag, before)
