import pytest

from olssim.estimators import METHODS
from olssim.language.calls import FUNCTIONS
from olssim.language.distributions import DISTRIBUTIONS
from olssim.plugins.registry import PLUGINS


@pytest.fixture(autouse=True)
def forget_plugins():
    registries = METHODS, FUNCTIONS, DISTRIBUTIONS, PLUGINS
    saved = [dict(registry) for registry in registries]
    yield
    for registry, before in zip(registries, saved, strict=True):
        registry.clear()
        registry.update(before)
