"""etcd goes back to a backup, so versions in Redis are from a future that will not come."""

import shutil

import pytest

from tests.support.cluster import eventually
from worker.kube.client import connect
from worker.sandbox.crds import install_crds, minimal_kueue_crds
from worker.sandbox.plane import control_plane


@pytest.fixture(scope="module")
async def plane():
    async with control_plane() as plane:
        async with connect(str(plane.kubeconfig)) as kube:
            await install_crds(kube, minimal_kueue_crds())
        yield plane


@pytest.mark.timeout(400)
async def test_a_restored_etcd_wipes_the_snapshots(plane, start_usher, redis_url, queued, tmp_path):
    async with start_usher("run", "--redis-url", redis_url) as usher:
        story = await queued()
        plane.etcd.kill()
        shutil.copytree(plane.etcd.data_folder, tmp_path / "backup")
        await plane.etcd.start()
        await eventually(plane.api_server.ready)
        for number in range(200):  # Further than a restart of the API server moves the version.
            await story.edit({"metadata": {"annotations": {"edit": str(number)}}})
        await story.start()

        plane.api_server.kill()
        plane.etcd.kill()
        shutil.rmtree(plane.etcd.data_folder)
        shutil.copytree(tmp_path / "backup", plane.etcd.data_folder)
        await plane.etcd.start()
        await plane.api_server.start()

        assert (await story.owner())["spec"]["suspend"]
        await eventually(lambda: usher.metric("usher_relists_total", reason="etcd_restored"))
        await story.start()
        await (await queued("new")).start()
