import os
import shutil

import pytest

from olssim.estimators import METHODS
from olssim.language.calls import FUNCTIONS
from olssim.language.distributions import DISTRIBUTIONS
from olssim.plugins.registry import PLUGINS

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def forget_plugins():
    registries = METHODS, FUNCTIONS, DISTRIBUTIONS, PLUGINS
    saved = [dict(registry) for registry in registries]
    yield
    for registry, before in zip(registries, saved, strict=True):
        registry.clear()
        registry.update(before)


def missing(what):
    """CI installs everything, so there a skip would hide a test that never runs."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed, and CI must run this test", pytrace=False)
    pytest.skip(f"{what} is not installed")


@pytest.fixture(scope="session")
def pdflatex():
    return shutil.which("pdflatex") or missing("pdflatex")


# Playwright keeps an event loop running in this thread, so it must not outlive the tests that use it.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh tab of headless Chromium."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    yield context.new_page()
    context.close()
