import pytest

from tests.deploy.helm import HOME, Helm
from tests.support.cluster import private_plane
from worker.kube.resources import NAMESPACES
from worker.sandbox.objects import a_namespace
from worker.sandbox.programs import find_program


@pytest.fixture(scope="session")
async def helm():
    return Helm(await find_program("helm", "kubernetes-helm"))


@pytest.fixture(scope="module")
async def plane():
    """The chart's webhooks and roles are for a whole cluster, so no other file can share it."""
    async with private_plane("--enable-admission-plugins=OwnerReferencesPermissionEnforcement") as plane:
        yield plane


@pytest.fixture(scope="module")
async def helm_in_cluster(helm, plane, kube):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    await kube.create(NAMESPACES, "", a_namespace(HOME, restricted))
    return Helm(helm.program, plane.kubeconfig)
