"""Points the tests at `SANDBRIDGE_TEST_TARGET`: a local backend, or `worker`."""

import os

import pytest

from sandbridge import Sandbox

TARGET = os.environ.get("SANDBRIDGE_TEST_TARGET", "auto")


def pytest_configure(config):
    config.addinivalue_line("markers", "local: about sandboxes on this machine, so there is nothing to try on a bridge")


def pytest_collection_modifyitems(items):
    if TARGET == "worker":
        items[:] = [item for item in items if not item.get_closest_marker("local")]


@pytest.fixture(scope="session")
def settings():
    """The arguments of a sandbox on the target."""
    if TARGET == "worker":
        os.environ["SANDBRIDGE_TOKEN"] = os.environ["SANDBRIDGE_TEST_WORKER_SECRET"]
        return {"url": os.environ["SANDBRIDGE_TEST_WORKER_URL"]}
    return {"backend": TARGET, "image": os.environ.get("SANDBRIDGE_TEST_IMAGE")}


@pytest.fixture(scope="module")
def box(settings):
    with Sandbox(**settings) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def is_root():
    """Whether code runs as root, and so may open any file."""
    return TARGET == "worker"


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
