"""Each file here has a control plane of its own, since a Kueue manager acts on every namespace."""

import pytest


@pytest.fixture(scope="module")
async def plane(request):
    from tests.support.cluster import private_plane
    from tests.support.kueue import KUEUE_BIN

    if not KUEUE_BIN:
        pytest.skip("KUEUE_BIN does not name a Kueue v0.19.2 manager")
    request.getfixturevalue("shared")  # Kueue needs its real CRDs.
    async with private_plane() as plane:
        yield plane


@pytest.fixture
def jobs(kube, scheduler, namespace):
    from tests.kueue.jobs import Jobs

    return Jobs(kube, scheduler, namespace)
