"""Each test runs once for each release of Kueue whose CRDs are in a subfolder of `KUEUE_CRDS`."""

import os
from pathlib import Path

import pytest

from worker.kube.resources import KUEUE_VERSION, WORKLOADS
from worker.manifests import read_objects
from worker.sandbox.plane import control_plane


def _releases():
    if folder := os.environ.get("KUEUE_CRDS"):
        found = [pytest.param(each, id=each.name) for each in sorted(Path(folder).iterdir()) if each.is_dir()]
        assert found, f"KUEUE_CRDS names {folder}, which has no subfolder for any release"
        return found
    return [
        pytest.param(None, marks=pytest.mark.skip(reason="KUEUE_CRDS does not name a folder of releases"))
    ]


def _with_only_our_version(crd):
    """0.15 stores an older version, which only Kueue's own webhook can convert."""
    ours = [each | {"storage": True} for each in crd["spec"]["versions"] if each["name"] == KUEUE_VERSION]
    return crd | {"spec": crd["spec"] | {"versions": ours}}


@pytest.fixture(scope="module", params=_releases())
def crds(request):
    """By name."""
    found = (crd for file in sorted(request.param.glob("*.yaml")) for crd in read_objects(file))
    return {crd["metadata"]["name"]: _with_only_our_version(crd) for crd in found}


@pytest.fixture(scope="module")
def most_pod_sets(crds):
    (version,) = crds[WORKLOADS.name]["spec"]["versions"]
    return version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["podSets"]["maxItems"]


@pytest.fixture(scope="module")
async def plane(crds):
    async with control_plane() as plane:
        yield plane
