"""One job of any kind on its way through life, with the test as its user. `tests/conftest.py` has an example.

What reads the job waits until there is something to give, and takes a `test` that it must pass as well.
"""

import asyncio
import json

from tests.support.cluster import events_of, eventually, refreshed
from tests.support.judge import KILLED
from worker.api.pointer import dig
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, WORKLOADS, Resource
from worker.sandbox.kubelets import OUTCOME, is_running
from worker.sandbox.programs import find_program
from worker.sandbox.status import condition, is_true

K = "kueue.x-k8s.io/"


def anything(_):
    return True


def pod_spec(owner):
    return owner["spec"]["template"]["spec"]


def annotations(obj):
    return obj["metadata"].get("annotations", {})


def copied_annotations(workload):
    """All but the one that marks it as Usher's."""
    return {key: value for key, value in annotations(workload).items() if key != "usher/managed-by"}


def uid(obj):
    return obj["metadata"]["uid"]


def uids(objects):
    return {uid(obj) for obj in objects}


def is_gated(pod):
    return {"name": "usher/admission"} in pod["spec"].get("schedulingGates", ())


async def resource_of(kube, obj):
    """Of a manifest or an owner reference."""
    group, _, version = obj["apiVersion"].rpartition("/")
    served = await kube.get_path(f"/apis/{group}/{version}" if group else f"/api/{version}")
    plural = next(each["name"] for each in served["resources"] if each["kind"] == obj["kind"])
    return Resource(group, version, plural, obj["kind"])


async def kubectl(kubeconfig, namespace, command, manifest):
    """Sends a manifest. Gives the stored object, or None, and what kubectl said besides."""
    process = await asyncio.create_subprocess_exec(
        await find_program("kubectl"),
        *(f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent / 'kubectl'}"),
        *(f"--namespace={namespace}", *command.split(), "--filename=-", "--output=json"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, said = await process.communicate(json.dumps(manifest).encode())
    return (json.loads(out) if process.returncode == 0 else None), said.decode()


class QueuedJob:
    """`pods` is a label selector, for a kind whose pods do not descend from it by owner references."""

    suspend_path = ("spec", "suspend")

    def __init__(
        self, kube, scheduler, resource, created, *, manifest=None, kubeconfig=None, history=None, pods=""
    ):
        self.kube, self.scheduler, self.resource = kube, scheduler, resource
        self.created, self.manifest = created, manifest
        self.namespace, self.name = created["metadata"]["namespace"], created["metadata"]["name"]
        self._kubeconfig, self._history, self.pod_selector = kubeconfig, history, pods
        self._descends = {created["metadata"].get("uid"): True}

    # The owner

    async def owner(self, test=anything):
        return await _passing(lambda: refreshed(self.kube, self.resource, self.created), test)

    async def is_suspended(self):
        return bool(dig(await self.owner(), *self.suspend_path))

    async def suspended(self, wanted=True, path=None):
        return await self.owner(lambda owner: bool(dig(owner, *(path or self.suspend_path))) is wanted)

    async def restored(self):
        """Suspended, with the template that it was created with."""
        return await self.owner(
            lambda owner: (
                owner["spec"]["suspend"]
                and owner["spec"]["template"] == self.created["spec"]["template"]
                and K + "stopping" not in annotations(owner)
            )
        )

    async def events(self, reason):
        return await eventually(lambda: events_of(self.kube, self.created, reason))

    async def edit(self, patch, subresource=""):
        return await self.kube.patch(self.resource, self.namespace, self.name, patch, subresource=subresource)

    async def apply(self, manifest=None, *, server_side=False, force=False):
        """`kubectl apply`, by default of what was submitted. Gives what `kubectl` gives."""
        command = f"apply --server-side --force-conflicts={force}" if server_side else "apply"
        return await kubectl(self._kubeconfig, self.namespace, command, manifest or self.manifest)

    async def delete(self, **options):
        await self.may_lose_pods()
        await self.kube.delete(self.resource, self.namespace, self.name, **options)

    # Its Workload

    async def workloads(self):
        return await self.kube.items(WORKLOADS, self.namespace, labels=f"{K}job-uid={uid(self.created)}")

    async def workload(self, test=anything):
        async def first():
            return (await self.workloads())[0]

        return await _passing(first, test)

    async def counts(self):
        return {each["name"]: each["count"] for each in (await self.workload())["spec"]["podSets"]}

    async def workload_with(self, kind, status="True"):
        return await self.workload(lambda workload: condition(workload, kind).get("status") == status)

    async def replacement_of(self, old):
        return await self.workload(lambda new: uid(new) != uid(old))

    async def no_workload(self):
        await _passing(self.workloads, lambda found: not found)

    async def released(self):
        return await self.workload_with("QuotaReserved", "False")

    async def finished(self):
        """Its Finished condition, once the finalizer is off too."""
        workload = await self.workload(lambda w: is_true(w, "Finished") and "finalizers" not in w["metadata"])
        return condition(workload, "Finished")

    async def edit_workload(self, patch, subresource=""):
        name = (await self.workload())["metadata"]["name"]
        return await self.kube.patch(WORKLOADS, self.namespace, name, patch, subresource=subresource)

    async def delete_workload(self):
        await self.kube.delete(WORKLOADS, self.namespace, (await self.workload())["metadata"]["name"])

    # What Kueue does. Each but `start` gives the Workload

    async def reserve(self, *flavor, **how):
        return await self.scheduler.reserve(self.created, *flavor, **how)

    async def admit(self, *flavor, **how):
        """`counts` and `checks` (their podSetUpdates) are by name."""
        return await self.scheduler.admit(self.created, *flavor, **how)

    async def start(self, *flavor, **how):
        """Admits it, and gives the owner once that is resumed. It needs no pods."""
        await self.admit(*flavor, **how)
        return await self.suspended(False)

    async def evict(self, *reason):
        """A preemption. Only the stand-in takes another reason, and a message."""
        return await self.scheduler.evict(self.created, *reason)

    async def deactivate(self):
        return await self.scheduler.deactivate(self.created)

    # Its pods

    async def pods(self, test=anything):
        """All of them, in any phase."""

        async def own():
            pods = await self.kube.items(PODS, self.namespace, labels=self.pod_selector)
            return [pod for pod in pods if self.pod_selector or await self._is_descendant(pod)]

        return await _passing(own, test)

    async def running(self, count):
        """Its pods on nodes, once they are so many, and each has started and is not being deleted."""

        def settled(pods):
            up = [pod for pod in pods if is_running(pod)]
            return len(up) == count and all(
                pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
                for pod in up
            )

        return [pod for pod in await self.pods(settled) if is_running(pod)]

    async def terminating(self, count):
        """Its pods that are in their grace period, once they are so many."""

        def leaving(pods):
            return [pod for pod in pods if is_running(pod) and "deletionTimestamp" in pod["metadata"]]

        return leaving(await self.pods(lambda pods: len(leaving(pods)) == count))

    async def run(self, *flavor, pods=None, **how):
        """Admits it, and gives its pods once they run: as many as were admitted, unless `pods` says."""
        assignments = (await self.admit(*flavor, **how))["status"]["admission"]["podSetAssignments"]
        return await self.running(sum(each["count"] for each in assignments) if pods is None else pods)

    async def annotate_pods(self, marks, pods=None):
        """By default, all that run. `worker/sandbox/kubelets.py` lists what a kubelet obeys."""
        for pod in [pod for pod in await self.pods() if is_running(pod)] if pods is None else pods:
            try:
                await self.kube.patch(
                    PODS, self.namespace, pod["metadata"]["name"], {"metadata": {"annotations": marks}}
                )
            except ApiError as error:
                if error.code != 404:
                    raise

    async def finish_pods(self, pods=None, outcome="Succeeded"):
        """This also cuts a grace period short."""
        await self.annotate_pods({OUTCOME: outcome}, pods)

    async def may_lose_pods(self):
        """Tells the judge that what the test does next is a cause to kill the pods that there are now."""
        if self._history:
            doomed = uids(await self.pods())
            self._history.excuse(KILLED, lambda pod: uid(pod) in doomed)

    async def _is_descendant(self, obj):
        """Remembered once it is, so a pod stays the job's when what was between them has gone."""
        for reference in obj["metadata"].get("ownerReferences", ()):
            if reference["uid"] not in self._descends:
                resource = await resource_of(self.kube, reference)
                parent = await self.kube.get(resource, self.namespace, reference["name"])
                self._descends[reference["uid"]] = bool(parent) and await self._is_descendant(parent)
            if self._descends[reference["uid"]]:
                self._descends[uid(obj)] = True
        return self._descends.get(uid(obj), False)


async def _passing(read, test):
    async def check():
        value = await read()
        assert value is not None, "it is gone"
        assert test(value), value
        return [value]

    return (await eventually(check))[0]
