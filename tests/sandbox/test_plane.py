import pytest

from worker.kube.client import connect
from worker.kube.resources import NAMESPACES
from worker.sandbox.objects import a_namespace
from worker.sandbox.plane import control_plane


@pytest.mark.long
async def test_the_api_server_comes_back_on_its_port_with_its_data():
    async with control_plane() as plane, connect(str(plane.kubeconfig)) as kube:
        made = await kube.create(NAMESPACES, "", a_namespace("kept"))
        pid = plane.api_server.pid
        await plane.api_server.restart()
        assert plane.api_server.pid != pid
        assert await kube.get(NAMESPACES, "", "kept") == made
