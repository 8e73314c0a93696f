"""The objects in a user's files, as `kubectl create` would send them."""

import json
import uuid
from typing import NamedTuple

import msgspec

from worker.api.pointer import dig
from worker.api.workload import Metadata
from worker.explain.files import Saved
from worker.explain.sources import ObjectSource, resource_in
from worker.kube.resources import JOBS, Resource
from worker.manifests import Object

_OF_THE_SERVER = ("namespace", "uid", "resourceVersion", "creationTimestamp", "managedFields")


class Manifest(NamedTuple):
    saved: Saved
    obj: Object
    resource: Resource | None  # None for a kind that the cluster does not serve in namespaces.

    @property
    def name(self) -> str:
        metadata = self.obj["metadata"]
        return str(metadata.get("name") or metadata["generateName"])

    def completed(self, obj: Object) -> Object:
        """With what only the API server gives, where it has not."""
        return obj | {"metadata": {"name": self.name, "uid": str(uuid.uuid4())} | obj["metadata"]}


async def manifest_of(source: ObjectSource, saved: Saved, asked: str, usual: str) -> Manifest:
    """`asked` is the namespace on the command line, and `usual` the context's."""
    is_cron_job = saved.group_kind == (JOBS.group, "CronJob")
    obj = saved.read(lambda given: _as_json(_of_cron_job(given) if is_cron_job else given))
    given = saved._replace(obj=obj).read(_metadata)
    metadata = {
        key: value
        for key, value in (obj.get("metadata") or {}).items()
        if value and key not in _OF_THE_SERVER
    }
    if not (given.name or isinstance(metadata.get("generateName"), str)):
        raise saved.fault("it needs a metadata.name")
    if asked and given.namespace and given.namespace != asked:
        raise saved.fault(f"its namespace is not {asked}, which -n names. Drop one of the two")
    group, _, version = str(obj["apiVersion"]).rpartition("/")
    if resource := await resource_in(source, group, str(obj["kind"])):
        resource, metadata["namespace"] = (
            resource._replace(version=version),
            given.namespace or asked or usual,
        )
    fields = {key: value for key, value in obj.items() if key != "status"}
    return Manifest(saved, fields | {"apiVersion": str(obj["apiVersion"]), "metadata": metadata}, resource)


def _as_json(obj: Object) -> Object:
    """As with kubectl, 2.0 is a whole number, and NaN is refused."""

    def number(text: str) -> float:
        return int(value) if (value := float(text)).is_integer() else value

    return dict(json.loads(json.dumps(obj, allow_nan=False, default=str), parse_float=number))


def _metadata(obj: Object) -> Metadata:
    """As with kubectl, a null is no value. A template often leaves one."""
    given = msgspec.convert(obj.get("metadata") or {}, Object)
    return msgspec.convert({key: value for key, value in given.items() if value is not None}, Metadata)


def _of_cron_job(obj: Object) -> Object:
    """It is its Jobs that are queued."""
    template, own = msgspec.convert(dig(obj, "spec", "jobTemplate"), dict[str, Object]), _metadata(obj)
    metadata = template.get("metadata", {}) | {"name": own.name, "namespace": own.namespace}
    return template | {"apiVersion": JOBS.api_version, "kind": JOBS.kind, "metadata": metadata}
