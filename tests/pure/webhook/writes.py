"""Owners in their several states, and the verdicts on writes to them."""

from copy import deepcopy

import jsonpatch

from tests.webhook.samples import APACHE, CLUSTERS, KUBEFLOW, RAY_JOBS
from worker.api import keys
from worker.kinds.loader import builtin_kinds, load_kind
from worker.sandbox.objects import JOBS, a_job
from worker.webhook.change import Change
from worker.webhook.hold import hold

_FLEETS = {
    "apiVersion": "usher/v1",
    "kind": "JobKind",
    "resource": "fleets.example.com",
    "podSets": [{"forEach": "spec.groups", "nameFrom": "item.name", "template": "template"}],
    "hold": {"gate": True},
    "pods": {"ownerLabel": "fleet", "podSetLabel": "group"},
    "ignore": "has(self.spec.borrowed)",
}
_TRAININGS = {
    "apiVersion": "usher/v1",
    "kind": "JobKind",
    "resource": "trainings.example.com",
    "podSets": [{"name": "main", "template": "spec.template", "count": "self.spec.replicas"}],
    "hold": {"suspend": "spec.policy.paused"},
    "active": "self.status.running > 0",
    "ready": True,
    "warn": [{"when": "self.spec.?replicas.orValue(0) > 999", "because": "it may wait long"}],
}
KINDS = {
    (each.api_version, each.kind): builtin_kinds()[each.name]
    for each in (JOBS, KUBEFLOW, APACHE, CLUSTERS, RAY_JOBS)
} | {("", "Fleet"): load_kind(_FLEETS, "test"), ("", "Training"): load_kind(_TRAININGS, "test")}


def a_fleet(*groups):
    items = [{"name": name, "template": a_job()["spec"]["template"]} for name in groups]
    return {
        "kind": "Fleet",
        "metadata": {"labels": {keys.GATED_QUEUE_NAME: "main"}},
        "spec": {"groups": items},
    }


def a_training(**spec):
    metadata = {"labels": {keys.QUEUE_NAME: "main"}}
    return {
        "kind": "Training",
        "metadata": metadata,
        "spec": {"template": a_job()["spec"]["template"], **spec},
    }


def a_ray_job(**spec):
    metadata = {"labels": {keys.QUEUE_NAME: "main"}}
    cluster = {"headGroupSpec": {"template": a_job()["spec"]["template"]}}
    usual = {"shutdownAfterJobFinishes": True, "rayClusterSpec": cluster}
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": metadata, "spec": usual | spec}


def change(new, old=None, **options):
    return Change.of(KINDS[new.get("apiVersion", ""), new["kind"]], new, old, **options)


def patched(obj, verdict):
    return jsonpatch.apply_patch(obj, deepcopy(list(verdict.patch)))


def held(new, old=None, **options):
    return patched(new, hold(change(new, old), **options))


def merged(obj, patch):
    """A JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    obj = obj if isinstance(obj, dict) else {}
    both = obj | {key: merged(obj.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


def labelled(key, value):
    return {"metadata": {"labels": {key: value}}}


def annotated(key, value):
    return {"metadata": {"annotations": {key: value}}}
