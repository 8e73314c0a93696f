import pytest

from tests.chaos.history import API_SERVER_FLAGS
from tests.chaos.traffic import create_flavors
from worker.kube.client import connect
from worker.sandbox.crds import install_crds, minimal_kueue_crds
from worker.sandbox.plane import control_plane


@pytest.fixture
async def plane():
    """With the minimal CRDs: Kueue's own would have the API server spend most of a run on their schema."""
    async with control_plane(*API_SERVER_FLAGS) as plane:
        yield plane


@pytest.fixture
async def kube(plane):
    async with connect(str(plane.kubeconfig)) as kube:
        await install_crds(kube, minimal_kueue_crds())
        await create_flavors(kube)
        yield kube
