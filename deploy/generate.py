"""Write what deploy/ takes from elsewhere, and the plain manifest: `python deploy/generate.py`."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import yaml

from worker.admin.permissions import CONTROLLERS
from worker.kinds.adapters import ADAPTERS
from worker.kinds.declaration import PodsForm
from worker.kinds.kind import Kind
from worker.kinds.loader import builtin_kinds
from worker.kube.kueue import POD_FRAMEWORKS
from worker.sandbox.programs import find_program

DEPLOY = Path(__file__).resolve().parent
GRAFANA = DEPLOY.parent / "grafana"
NOTICE = "# Written by deploy/generate.py. Do not edit.\n"
NAMESPACE = "usher-system"

# Kueue's names for each kind: in externalFrameworks, and for its own integration if it has one.
IN_KUEUE = {
    "pods": ("Pod.v1", "pod"),
    "deployments.apps": ("Deployment.v1", "deployment"),
    "statefulsets.apps": ("StatefulSet.v1", "statefulset"),
    "leaderworkersets.leaderworkerset.x-k8s.io": (
        "LeaderWorkerSet.v1",
        "leaderworkerset.x-k8s.io/leaderworkerset",
    ),
    "workflows.argoproj.io": ("Workflow.v1alpha1", ""),
    "pipelineruns.tekton.dev": ("PipelineRun.v1", ""),
    "notebooks.kubeflow.org": ("Notebook.v1", ""),
    "inferenceservices.serving.kserve.io": ("InferenceService.v1beta1", ""),
    "virtualmachines.kubevirt.io": ("VirtualMachine.v1", ""),
    "daskclusters.kubernetes.dask.org": ("DaskCluster.v1", ""),
    "daskjobs.kubernetes.dask.org": ("DaskJob.v1", ""),
    "tfjobs.kubeflow.org": ("TFJob.v1", "kubeflow.org/tfjob"),
    "xgboostjobs.kubeflow.org": ("XGBoostJob.v1", "kubeflow.org/xgboostjob"),
    "jaxjobs.kubeflow.org": ("JAXJob.v1", "kubeflow.org/jaxjob"),
    "paddlejobs.kubeflow.org": ("PaddleJob.v1", "kubeflow.org/paddlejob"),
    "mpijobs.kubeflow.org": ("MPIJob.v2beta1", "kubeflow.org/mpijob"),
    "rayservices.ray.io": ("RayService.v1", "ray.io/rayservice"),
    "jobs.batch.volcano.sh": ("Job.v1alpha1", ""),
    "sandboxes.agents.x-k8s.io": ("Sandbox.v1beta1", ""),
    "flinkdeployments.flink.apache.org": ("FlinkDeployment.v1beta1", ""),
    "jobs.batch": ("Job.v1", "batch/job"),
    "jobsets.jobset.x-k8s.io": ("JobSet.v1alpha2", "jobset.x-k8s.io/jobset"),
    "pytorchjobs.kubeflow.org": ("PyTorchJob.v1", "kubeflow.org/pytorchjob"),
    "trainjobs.trainer.kubeflow.org": ("TrainJob.v1alpha1", "trainer.kubeflow.org/trainjob"),
    "appwrappers.workload.codeflare.dev": ("AppWrapper.v1beta2", "workload.codeflare.dev/appwrapper"),
    "rayclusters.ray.io": ("RayCluster.v1", "ray.io/raycluster"),
    "rayjobs.ray.io": ("RayJob.v1", "ray.io/rayjob"),
    "sparkapplications.spark.apache.org": ("SparkApplication.v1", ""),
    "sparkapplications.sparkoperator.k8s.io": (
        "SparkApplication.v1beta2",
        "sparkoperator.k8s.io/sparkapplication",
    ),
    "sparkclusters.spark.apache.org": ("SparkCluster.v1", ""),
}

MANIFEST_HEADER = f"""\
{NOTICE}#
# The chart with its default values, but for the Secrets: a published password or key protects nothing.
# Name your own image, apply this, then run deploy/secrets.sh. docs/install.md has the steps.
"""
OWN_SECRETS = "redis.existingSecret=usher-redis,webhook.existingSecret=usher-webhook-tls"


def pod_facts(kind: Kind) -> dict[str, object]:
    """As templates/_scope.tpl has them of a custom kind."""
    pod_gate, pods = kind.declaration.hold.pod_gate, kind.declaration.pods or PodsForm()
    return {
        "podGate": pod_gate.workload if pod_gate else "",
        "stamp": bool(pods.stamp),
        "ownerLabel": pods.owner_label or "",
        "labels": dict(pods.labels),
    }


def kind_facts() -> str:
    built_in = {
        resource: {
            "externalFramework": f"{IN_KUEUE[resource][0]}.{resource.partition('.')[2]}".removesuffix("."),
            "framework": IN_KUEUE[resource][1],
            "gated": kind.hold.writes_pods,
            "queueLabel": kind.queue_label,
            **pod_facts(kind),
            "through": list(kind.declaration.pods.through if kind.declaration.pods else ()),
            "refersTo": [
                {"resource": each.resource, "clusterWide": each.cluster_wide}
                for each in kind.declaration.references
            ],
            "childJobs": kind.declaration.child_jobs is not None,
            "writesStatus": kind.adapter.staged_stop,
        }
        for resource, kind in builtin_kinds().items()
    }
    writers = [name for name, adapter in ADAPTERS.items() if adapter.staged_stop]
    related = {"controllers": list(CONTROLLERS), "podFrameworks": list(POD_FRAMEWORKS)}
    return NOTICE + yaml.safe_dump({"builtIn": built_in, "adaptersThatWriteStatus": writers, **related})


def values_schema() -> str:
    schema = yaml.safe_load((DEPLOY / "values.schema.yaml").read_text())
    del schema["definitions"]  # They are only there to be anchors.
    return json.dumps({"$comment": NOTICE.strip("# \n"), **schema}, indent=2) + "\n"


def plain_manifest(helm: Path, chart: Path) -> str:
    command = [helm, "template", "usher", chart, "--namespace", NAMESPACE, "--set", OWN_SECRETS]
    rendered = subprocess.run([*command, "--kube-version=1.34.0"], check=True, stdout=subprocess.PIPE).stdout
    # Sorted and dumped afresh, so that Helm's version makes no difference. What runs comes after its rights.
    objects = sorted(
        filter(None, yaml.safe_load_all(rendered)),
        key=lambda obj: (
            obj["kind"].endswith(("Deployment", "WebhookConfiguration")),
            obj["kind"],
            obj["metadata"]["name"],
        ),
    )
    metadata = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    return MANIFEST_HEADER + yaml.safe_dump_all([namespace, *objects], sort_keys=False, width=1000)


def generate(helm: Path, folder: Path = DEPLOY) -> None:
    chart, files = folder / "chart", folder / "chart" / "files"
    shutil.rmtree(files, ignore_errors=True)
    shutil.copytree(GRAFANA / "dashboards", files / "dashboards")
    shutil.copy(GRAFANA / "alerts.yaml", files)
    (files / "kinds.yaml").write_text(kind_facts())
    (chart / "values.schema.json").write_text(values_schema())
    (folder / "usher.yaml").write_text(plain_manifest(helm, chart))


if __name__ == "__main__":
    generate(asyncio.run(find_program("helm", "kubernetes-helm")))
