"""The workers that serve any of an installation's kinds and namespaces, whatever their own options."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from worker.admin.installation import NAME, NAME_LABEL, Installation
from worker.errors import UsherError
from worker.kube.client import Object
from worker.kube.discovery import cluster_identity
from worker.kube.resources import NAMESPACES, PODS
from worker.stream import connection
from worker.stream.presence import Serving, serving_workers

_WORKER_PODS = f"{NAME_LABEL}={NAME},app.kubernetes.io/component=worker"
_NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed"


class LiveWorkers(NamedTuple):
    seen: list[str]
    doubts: list[str]  # Why there may be more.


async def live_workers(installation: Installation) -> LiveWorkers:
    found = LiveWorkers([], [])
    for look in (_in_pods, _in_redis):
        try:
            found.seen.extend(await look(installation))
        except UsherError as error:
            found.doubts.append(str(error))
    return found


async def _in_pods(installation: Installation) -> list[str]:
    pods = await installation.kube.items(PODS, labels=_WORKER_PODS, fields=_NOT_ENDED)
    workers = filter(None, map(_serving, pods))
    return [f"the pod {each.name}" for each in workers if await _overlaps(installation, each)]


async def _in_redis(installation: Installation) -> list[str]:
    if not installation.settings.redis_url:
        return []
    async with connection.connect(installation.settings.redis_url) as redis:
        workers = await serving_workers(redis, await cluster_identity(installation.kube))
    count = sum([await _overlaps(installation, each) for each in workers])
    return [f"{count} with a heartbeat in Redis"] if count else []


def _serving(pod: Object) -> Serving | None:
    """By its arguments. What they do not narrow, it is taken to serve."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--kinds", "--namespaces", "--namespace-selector", "--dry-run"):
        parser.add_argument(option, nargs="?", const="")
    given, _ = parser.parse_known_args(pod["spec"]["containers"][0].get("args") or [])
    name = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
    serving = Serving(name, _names(given.kinds), _names(given.namespaces), given.namespace_selector or "")
    return serving if given.dry_run is None else None


def _names(text: str | None) -> Sequence[str]:
    return (text or "").replace(",", " ").split()


async def _overlaps(installation: Installation, worker: Serving) -> bool:
    settings = installation.settings
    if worker.kinds and not any(kind.resource in worker.kinds for kind in settings.kinds):
        return False
    if not (settings.narrowed and (worker.namespaces or worker.selector)):
        return True
    scope, names = await installation.scope(), worker.namespaces
    if worker.selector:
        selected = await installation.kube.items(NAMESPACES, labels=worker.selector)
        names = [name for each in selected if (name := each["metadata"]["name"]) in names or not names]
    return any(name in scope for name in names)
