"""The built-in declarations, and drafted ones, against the projects' own CRDs and examples."""

import pytest
import yaml

from tests.pure.kinds.objects import KINDS
from worker.kinds import report
from worker.kinds.loader import load_kind
from worker.kinds.schemas.definitions import definitions_in
from worker.kinds.schemas.drafting import draft
from worker.kinds.schemas.mismatches import mismatches
from worker.manifests import read_objects

# Kubernetes' own, whose schemas doctor's tests get from an API server, and one that publishes no CRD.
WITHOUT_A_CRD = {"jobs.batch", "pods", "deployments.apps", "statefulsets.apps", "virtualmachines.kubevirt.io"}
# Whose operators neither add pods nor compute their size.
SIZED_BY_THE_SCHEMA = [
    *("jobsets.jobset.x-k8s.io", "jobs.batch.volcano.sh", "sandboxes.agents.x-k8s.io"),
    *(
        f"{name}.kubeflow.org"
        for name in ("jaxjobs", "mpijobs", "notebooks", "paddlejobs", "tfjobs", "xgboostjobs")
    ),
    *(f"{name}.kubernetes.dask.org" for name in ("daskclusters", "daskjobs")),
]


def objects_in(shared, folder):
    files = sorted(file for root in (shared, shared / "more") for file in (root / folder).rglob("*.y*ml"))
    return (obj for file in files if file.parent != shared / "crds" / "kueue" for obj in read_objects(file))


@pytest.fixture(scope="module")
def definitions(shared):
    return definitions_in(objects_in(shared, "crds"))


@pytest.fixture(scope="module")
def drafts(definitions):
    return {name: load_kind(yaml.safe_load(draft(each)), name) for name, each in definitions.items()}


def test_every_built_in_kind_matches_its_crd(definitions):
    found = {name: mismatches(KINDS[name], definitions[name].root) for name in KINDS.keys() - WITHOUT_A_CRD}
    assert {name: its for name, its in found.items() if its} == {}


def test_every_draft_matches_its_crd(definitions, drafts):
    assert [each for name, kind in drafts.items() for each in mismatches(kind, definitions[name].root)] == []


def test_drafts_size_the_examples_as_the_built_in_kinds_do(shared, drafts):
    examples = list(objects_in(shared, "examples"))

    def sizes(kind):
        reports = report.check([kind], list(KINDS.values()), examples)
        return [sorted((each.count, str(each.containers)) for each in one.pod_sets) for one in reports]

    for name in SIZED_BY_THE_SCHEMA:
        assert sizes(drafts[name]) == sizes(KINDS[name]) != [], name
