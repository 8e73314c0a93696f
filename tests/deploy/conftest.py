import pytest

from tests.deploy.helm import HOME, Helm
from tests.support.cluster import private_plane
from worker.cli.options import KUEUE_CONFIGMAP
from worker.kube.kueue import KEY
from worker.kube.resources import CONFIG_MAPS, NAMESPACES
from worker.sandbox.objects import a_namespace, an_object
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


@pytest.fixture
async def configure_kueue(kube):
    """Sets the text in Kueue's ConfigMap, which is there for this test alone."""
    home, name = KUEUE_CONFIGMAP.split("/")
    if not await kube.get(NAMESPACES, "", home):
        await kube.create(NAMESPACES, "", a_namespace(home))
    await kube.create(CONFIG_MAPS, home, an_object(CONFIG_MAPS, name))
    yield lambda text: kube.patch(CONFIG_MAPS, home, name, {"data": {KEY: text}})
    await kube.delete(CONFIG_MAPS, home, name)
