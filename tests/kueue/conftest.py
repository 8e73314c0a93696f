"""Here a real Kueue decides by real quota, and no test steers it."""

import pytest

from tests.support.browser import browser, page, ui  # noqa: F401
from tests.support.kueue import KUEUE_BIN


@pytest.fixture(scope="module", autouse=True)
def needs_kueue(request):
    if not KUEUE_BIN:
        pytest.skip("KUEUE_BIN does not name a Kueue v0.19.2 manager")
    request.getfixturevalue("shared")  # Kueue needs its real CRDs.


@pytest.fixture(scope="module")
def scheduler(stand_in):
    """So that `submit` leaves every job in the queue that it names."""
    return stand_in
