"""Helm and the chart."""

import asyncio
import json
import os
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "chart"
HOME = "usher-system"
ROLES = ("watcher", "worker", "webhook")

TRAINING = {
    "externalFramework": "Training.v1.example.com",
    "declaration": {
        "apiVersion": "usher/v1",
        "kind": "JobKind",
        "resource": "trainings.example.com",
        "podSets": [{"name": "workers", "template": "spec.template", "count": 2}],
        "hold": {"gate": True},
        "pods": {"ownerLabel": "example.com/training"},
        "succeeded": 'self.?status.?phase.orValue("") ==\n  "Done"\n',
    },
}


class Failed(Exception):
    pass


async def run(*command, stdin="", **options):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, **options)
    out, said = await process.communicate(stdin.encode())
    if process.returncode:
        raise Failed(said.decode() + out.decode())
    return out.decode()


class Helm:
    """It knows no cluster but the one that it is given."""

    def __init__(self, program, kubeconfig=os.devnull):
        self.program = program
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        self._env = inherited | {"KUBECONFIG": str(kubeconfig)}

    async def __call__(self, *args, values=None):
        given = () if values is None else ("--values", "-")
        command = (self.program, "--namespace", HOME, *args, *given)
        return await run(*command, stdin=json.dumps(values), env=self._env)

    async def render(self, release="usher", **values):
        """The objects, by kind and name."""
        text = await self("template", release, CHART, "--kube-version=1.34.0", values=values)
        return by_kind_and_name(text)

    async def notes(self, **values):
        text = await self("install", "usher", CHART, "--dry-run=client", values=values)
        return text.partition("\nNOTES:\n")[2]

    async def install(self, **values):
        await self("upgrade", "--install", "usher", CHART, values=values)


def by_kind_and_name(text):
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.safe_load_all(text) if obj}


def of_kind(objects, kind):
    return [obj for (each, _), obj in objects.items() if each.endswith(kind)]


def pod_of(objects, role):
    return objects["Deployment", f"usher-{role}"]["spec"]["template"]


def container_of(objects, role):
    (container,) = pod_of(objects, role)["spec"]["containers"]
    return container


def hooks_of(objects):
    """The entries of both webhook configurations."""
    return [hook for each in of_kind(objects, "WebhookConfiguration") for hook in each["webhooks"]]
