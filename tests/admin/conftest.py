import asyncio
import json
import sys
from contextlib import suppress

import pytest
import yaml

from tests.support import unique
from worker.admin.installation import InstallationOptions
from worker.cli.kinds import managed_kinds
from worker.kube.errors import ApiError
from worker.kube.kueue import KEY
from worker.kube.resources import CONFIG_MAPS
from worker.sandbox.objects import an_object


@pytest.fixture
def usher_command(plane):
    """Runs to its end. Gives the exit status, standard output (parsed, if it is JSON) and standard error."""

    async def run(*args, kubeconfig=plane.kubeconfig):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "worker", *args, "--kubeconfig", kubeconfig),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        out, said = await process.communicate()
        return process.returncode, json.loads(out) if "json" in args else out.decode(), said.decode()

    return run


@pytest.fixture
def settings(namespace):
    """Confined to the test's namespace, which is also where `configure_kueue` puts Kueue's configuration."""

    def make(*kinds, **changes):
        chosen = managed_kinds(",".join(kinds), None)
        return InstallationOptions(chosen, f"{namespace}/kueue", **{"namespaces": [namespace]} | changes)

    return make


@pytest.fixture
def configure_kueue(kube, namespace):
    async def configure(integrations, **more):
        text = yaml.safe_dump({"kind": "Configuration", "integrations": integrations, **more})
        await kube.create(CONFIG_MAPS, namespace, an_object(CONFIG_MAPS, "kueue", data={KEY: text}))

    return configure


@pytest.fixture
async def create_for_now(kube):
    """Makes a cluster-scoped object with a unique name, which goes when the test ends."""
    made = []

    async def create(resource, labels={}, **fields):  # noqa: B006
        name = unique("admin")
        made.append((resource, name))
        return await kube.create(resource, "", an_object(resource, name, labels, **fields))

    yield create
    for resource, name in made:
        with suppress(ApiError):
            await kube.delete(resource, "", name)
