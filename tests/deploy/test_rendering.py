"""What each value does to the rendered chart."""

import base64
import json
import re

import pytest
import yaml
from msgspec import to_builtins

from tests.deploy.helm import (
    CHART,
    HOME,
    ROLES,
    ROOT,
    TRAINING,
    Failed,
    container_of,
    hooks_of,
    of_kind,
    pod_of,
)
from tests.webhook.harness import documented_configurations
from worker.cli.main import build
from worker.kinds.loader import builtin_kinds
from worker.kube.kueue import POD_FRAMEWORKS, is_external_framework
from worker.webhook.server import LONGEST_DRAIN_SECONDS, REVIEW_SECONDS

SELECTOR = {
    "matchLabels": {"team": "a"},
    "matchExpressions": [
        {"key": "tier", "operator": "In", "values": ["x", "y"]},
        {"key": "stage", "operator": "NotIn", "values": ["z"]},
        {"key": "queued", "operator": "Exists"},
        {"key": "legacy", "operator": "DoesNotExist"},
    ],
}
KEDA = {"enabled": True, "prometheusAddress": "http://prometheus.example:9090"}
EVERYTHING = {
    "kinds": list(builtin_kinds()),
    "customKinds": [TRAINING],
    "namespaces": ["a", "123"],
    "namespaceSelector": SELECTOR,
    "labelKeysToCopy": ["team", "example.com/cost"],
    "cozystack": {"podWebhook": True},
    "worker": {"concurrency": 1_000_000, "claimAfter": 2.5},
    "webhook": {"trustedUsers": ["oidc: ann #1"], "certManager": {"enabled": True}},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "dashboards": {"enabled": True},
    "keda": KEDA | {"authenticationRef": {"name": "reader"}, "authModes": "bearer"},
}


@pytest.fixture(scope="module")
async def default(helm):
    return await helm.render()


@pytest.fixture(scope="module")
async def everything(helm):
    return await helm.render(**EVERYTHING)


def options_of(objects, role):
    """As Usher's own command line reads them."""
    name, *args = container_of(objects, role)["args"]
    return build().commands[name].make_context(name, args).params


def selects(labels, objects, role):
    return labels.items() <= pod_of(objects, role)["metadata"]["labels"].items()


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["default", "everything"])
async def test_lint(helm, values):
    assert "0 chart(s) failed" in await helm("lint", "--strict", CHART, values=values)


def training(**changes):
    return {"customKinds": [TRAINING | changes]}


REFUSED = {
    "a misspelt value": ({"dryrun": True}, "dryrun"),
    "a misspelt value of a role": ({"worker": {"replica": 3}}, "replica"),
    "text for a switch": ({"dryRun": "false"}, "dryRun"),
    "an unknown kind": ({"kinds": ["job.batch"]}, "unknown kind job.batch. Choose from "),
    "no kind": ({"kinds": []}, "no kind to manage"),
    "a wildcard for a kind": ({"kinds": ["*.batch"]}, "kinds"),
    "a kind declared twice": ({"customKinds": [TRAINING, TRAINING]}, "twice"),
    "no name for Kueue": ({"customKinds": [{"declaration": TRAINING["declaration"]}]}, "externalFramework"),
    "another group for Kueue": (training(externalFramework="Training.v1.ray.io"), "Kind.version.example.com"),
    "half a declaration": (training(declaration={"resource": "a.example.com"}), "hold"),
    "two namespaces in one": ({"namespaces": ["a,b"]}, "namespaces"),
    "a namespace with no webhook": ({"namespaces": [HOME]}, f"would not hold jobs in {HOME}"),
    "a selector as text": ({"namespaceSelector": "team=a"}, "namespaceSelector"),
    "In with no values": (
        {"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}},
        "values",
    ),
    "a tag in the repository": ({"image": {"repository": "example.com:5000/usher:1"}}, "repository"),
    "no concurrency": ({"worker": {"concurrency": 0}}, "concurrency"),
    "a webhook with no pod": ({"webhook": {"replicas": 0}}, "replicas"),
    "two users in one": ({"webhook": {"trustedUsers": ["CN=a,O=b"]}}, "trustedUsers"),
    "two certificates": ({"webhook": {"existingSecret": "a", "certManager": {"enabled": True}}}, "Keep one"),
    "classes with no webhook": (
        {"webhook": {"enabled": False}, "cozystack": {"podWebhook": True}},
        "Set webhook.enabled",
    ),
    "KEDA with no Prometheus": ({"keda": {"enabled": True}}, "Set keda.prometheusAddress"),
    "KEDA down to zero": ({"keda": KEDA | {"minReplicas": 0}}, "minReplicas"),
    "KEDA's bounds crossed": ({"keda": KEDA | {"minReplicas": 9}}, "above keda.maxReplicas"),
    "a release name too long": ({"release": "r" * 37}, "at most 36"),
}


@pytest.mark.parametrize(("values", "said"), REFUSED.values(), ids=list(REFUSED))
async def test_refuses(helm, values, said):
    with pytest.raises(Failed, match=re.escape(said)):
        await helm.render(**values)


def test_every_role_gets_the_same_kinds_and_namespaces(everything):
    for role in ROLES:
        options = options_of(everything, role)
        assert set(options["kinds"].split(",")) == {*builtin_kinds(), "trainings.example.com"}
        assert options["namespaces"] == "a,123"
        assert options["namespace_selector"] == "team=a,tier in (x,y),stage notin (z),queued,!legacy"
    declared = yaml.safe_load(everything["ConfigMap", "usher-kinds"]["data"]["kinds.yaml"])
    assert declared == TRAINING["declaration"]


def test_a_role_gets_its_own_options(everything):
    worker, webhook = options_of(everything, "worker"), options_of(everything, "webhook")
    assert (worker["concurrency"], worker["claim_after"]) == (1_000_000, 2.5)
    assert worker["label_keys_to_copy"] == "team,example.com/cost"
    assert list(webhook["trusted_users"]) == [f"system:serviceaccount:{HOME}:usher-worker", "oidc: ann #1"]


@pytest.mark.parametrize("role", ROLES)
def test_services_and_probes_lead_to_the_port_that_is_served(default, role):
    container, service = container_of(default, role), default["Service", f"usher-{role}"]["spec"]
    (port,) = container["ports"]
    assert options_of(default, role)["listen"] == f":{port['containerPort']}"
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    assert {probe["port"] for probe in probes} == {service["ports"][0]["targetPort"]} == {port["name"]}
    assert {probe["scheme"] for probe in probes} == {"HTTPS" if role == "webhook" else "HTTP"}
    budget = default["PodDisruptionBudget", f"usher-{role}"]["spec"]["selector"]["matchLabels"]
    for labels in (service["selector"], budget):
        assert [each for each in (*ROLES, "redis") if selects(labels, default, each)] == [role]
    assert pod_of(default, role)["spec"]["enableServiceLinks"] is False


def test_the_webhook_outlasts_its_place_in_the_service(default):
    pause = container_of(default, "webhook")["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert 0 < pause < 30 - LONGEST_DRAIN_SECONDS - REVIEW_SECONDS  # A pod's default grace.


def test_only_watchers_and_workers_reach_redis(default):
    policy = default["NetworkPolicy", "usher-redis"]["spec"]
    assert selects(policy["podSelector"]["matchLabels"], default, "redis")
    peers = [peer["podSelector"]["matchLabels"] for rule in policy["ingress"] for peer in rule["from"]]
    let_in = [role for role in ROLES if any(selects(peer, default, role) for peer in peers)]
    assert let_in == ["watcher", "worker"]


async def test_only_workers_may_get_what_a_chosen_kind_refers_to(helm):
    def rights(chart):
        return {
            (name, resource, verb)
            for (kind, name), role in chart.items()
            for rule in (role["rules"] if kind == "ClusterRole" else ())
            for resource in rule["resources"]
            for verb in rule["verbs"]
            if resource.endswith(("runtimes", "configmaps")) and "resourceNames" not in rule
        }

    assert rights(await helm.render(kinds=["appwrappers.workload.codeflare.dev"])) == set()
    assert rights(await helm.render(kinds=["trainjobs.trainer.kubeflow.org"], namespaces=["team"])) == {
        ("usher-worker", "clustertrainingruntimes", "get"),
        ("usher-worker-jobs", "trainingruntimes", "get"),
        ("usher-worker-jobs", "configmaps", "get"),
    }


async def test_a_dry_run_has_no_webhook_and_no_right_to_write(helm):
    objects = await helm.render(**EVERYTHING, dryRun=True)
    assert [options_of(objects, role)["dry_run"] for role in ("watcher", "worker")] == [True, True]
    assert not [name for kind, name in objects if "webhook" in (kind + name).lower()]
    rules = [rule for role in of_kind(objects, "ClusterRole") for rule in role["rules"]]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


async def test_two_renderings_are_the_same_and_hold_no_secret(helm, default):
    assert await helm.render() == default
    assert not of_kind(default, "Secret")


async def test_the_job_makes_only_the_secrets_that_nothing_else_gives(helm, everything):
    (job,) = of_kind(everything, "Job")
    name, *args = job["spec"]["template"]["spec"]["containers"][0]["args"]
    options = build().commands[name].make_context(name, args).params
    assert (options["redis"], options["webhook"]) == (True, False)
    assert ("ClusterRole", "usher-secrets") not in everything
    objects = await helm.render(redis={"existingSecret": "a"}, webhook={"enabled": False})
    assert not [name for _, name in objects if "secrets" in name]


async def test_your_own_redis(helm):
    external = {"secretName": "mine", "secretKey": "address", "tlsSecretName": "its-authority"}
    objects = await helm.render(redis={"external": external})
    assert not [name for _, name in objects if "redis" in name]
    for role in ("watcher", "worker"):
        source = {"secretKeyRef": {"name": "mine", "key": "address"}}
        assert container_of(objects, role)["env"] == [{"name": "USHER_REDIS_URL", "valueFrom": source}]
        assert pod_of(objects, role)["spec"]["volumes"][0]["secret"] == {"secretName": "its-authority"}


async def test_your_own_certificate(helm):
    pem = "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----\n"
    objects = await helm.render(webhook={"existingSecret": "mine", "caBundle": pem})
    assert ("Secret", "usher-webhook-tls") not in objects
    assert pod_of(objects, "webhook")["spec"]["volumes"][0]["secret"] == {"secretName": "mine"}
    assert {base64.b64decode(hook["clientConfig"]["caBundle"]).decode() for hook in hooks_of(objects)} == {
        pem
    }


def test_cert_manager_fills_the_secret_that_is_mounted_and_the_bundles(everything):
    certificate = everything["Certificate", "usher-webhook"]["spec"]
    volumes = {volume["name"]: volume for volume in pod_of(everything, "webhook")["spec"]["volumes"]}
    assert certificate["secretName"] == volumes["tls"]["secret"]["secretName"]
    assert certificate["dnsNames"] == [f"usher-webhook.{HOME}.svc"]
    issuer = everything["Issuer", certificate["issuerRef"]["name"]]["spec"]
    assert issuer["ca"]["secretName"] == everything["Certificate", "usher-authority"]["spec"]["secretName"]
    injected = {"cert-manager.io/inject-ca-from": f"{HOME}/usher-webhook"}
    configurations = of_kind(everything, "WebhookConfiguration")
    assert [each["metadata"]["annotations"] for each in configurations] == [injected] * 2
    assert not any("caBundle" in hook["clientConfig"] for hook in hooks_of(everything))


async def test_the_webhooks_are_those_of_the_manual(helm):
    sparks = [name for name in builtin_kinds() if name.startswith("sparkapplications.")]
    kinds = ["jobs.batch", *sparks, "deployments.apps", "workflows.argoproj.io", "pods"]
    objects = await helm.render(kinds=kinds, cozystack={"podWebhook": True})

    def gist(hook):
        conditions = [" ".join(each["expression"].split()) for each in hook.get("matchConditions", ())]
        route, operations = hook["clientConfig"]["service"], hook["rules"][0]["operations"]
        return hook["name"], hook["failurePolicy"], route, operations, conditions

    documented = [hook for each in documented_configurations() for hook in each["webhooks"]]
    assert list(map(gist, hooks_of(objects))) == list(map(gist, documented))


async def test_unlabelled_jobs_are_held_through_an_outage_but_never_in_the_systems_namespaces(helm):
    objects = await helm.render(
        kinds=["jobs.batch", "pods"], manageUnlabelled=True, webhook={"excludedNamespaces": []}
    )
    spared = ["kube-system", "kueue-system", HOME]
    hooks = [hook for hook in hooks_of(objects) if hook["name"].startswith("unlabelled.")]
    assert [hook["failurePolicy"] for hook in hooks] == ["Fail", "Fail"]
    assert all(hook["namespaceSelector"]["matchExpressions"][0]["values"] == spared for hook in hooks)
    for role in ("watcher", "worker", "webhook"):
        wanted = {"--manage-unlabelled", f"--spared-namespaces={','.join(spared)}"}
        assert wanted < set(container_of(objects, role)["args"])


async def test_workers_may_delete_jobs_only_with_a_retention(helm, default):
    def deletable(objects):
        rules = objects["ClusterRole", "usher-worker-jobs"]["rules"]
        return {name for rule in rules if "delete" in rule["verbs"] for name in rule["resources"]}

    retaining = await helm.render(deleteDeactivatedAfter=0)
    assert (deletable(default), deletable(retaining)) == (
        {"workloads", "pods"},
        {"workloads", "pods", "jobs"},
    )
    assert "--delete-deactivated-after=0" in container_of(retaining, "worker")["args"]


def test_an_outage_stays_within_the_managed_namespaces(everything):
    name = "kubernetes.io/metadata.name"
    terms = [
        {"key": name, "operator": "NotIn", "values": ["kube-system", "kueue-system", HOME]},
        {"key": name, "operator": "In", "values": ["a", "123"]},
        *SELECTOR["matchExpressions"],
    ]
    for selector in (hook["namespaceSelector"] for hook in hooks_of(everything)):
        assert (selector["matchLabels"], selector["matchExpressions"][: len(terms)]) == ({"team": "a"}, terms)


def test_by_default_only_a_pod_that_loses_the_gate_goes_to_the_webhook_and_usher_can_find_it(default):
    (of_pods,) = [hook for hook in hooks_of(default) if hook["rules"][0]["resources"][0] != "jobs"]
    assert (of_pods["name"], of_pods["rules"][0]["operations"]) == ("gates.pods.usher", ["UPDATE"])
    assert "loses-the-gate" in [each["name"] for each in of_pods["matchConditions"]]
    configurations = of_kind(default, "WebhookConfiguration")
    assert [each["metadata"]["labels"]["app.kubernetes.io/name"] for each in configurations] == ["usher"] * 2


@pytest.mark.parametrize("classes", [True, False])
async def test_classes_are_applied_only_on_request(helm, classes):
    objects = await helm.render(kinds=["pods"], cozystack={"podWebhook": classes})
    assert options_of(objects, "webhook")["scheduling_classes"] == classes


async def test_a_declaration_renders_as_the_built_in_kind_does(helm):
    def without_a_mount(objects):
        return {key: obj for key, obj in objects.items() if key[0] not in ("ConfigMap", "Deployment", "Job")}

    facts = yaml.safe_load((CHART / "files" / "kinds.yaml").read_text())["builtIn"]
    kinds = {name: kind for name, kind in builtin_kinds().items() if name != "pods"}
    declared = [
        {"externalFramework": facts[name]["externalFramework"], "declaration": to_builtins(kind.declaration)}
        for name, kind in kinds.items()
    ]
    built_in = await helm.render(kinds=list(kinds))
    assert without_a_mount(await helm.render(kinds=[], customKinds=declared)) == without_a_mount(built_in)
    for_kueue = {
        f"{rule['resources'][0]}.{rule['apiGroups'][0]}"
        for rule in built_in["ClusterRole", "usher-kueue"]["rules"]
    }
    assert for_kueue == {name for name, kind in kinds.items() if is_external_framework(kind)}


async def test_the_notes_give_kueue_no_entry_for_pods(helm):
    notes = await helm.notes(kinds=["pods", "workflows.argoproj.io"])
    first, _, frameworks, *_ = notes.split("\n\n")
    assert first.endswith("needs: no entry in integrations.externalFrameworks.")
    assert frameworks.split() == list(POD_FRAMEWORKS)


def test_monitoring_carries_the_alerts_and_dashboards(everything):
    grafana = ROOT / "grafana"
    rules = everything["PrometheusRule", "usher-alerts"]["spec"]
    assert rules == yaml.safe_load((grafana / "alerts.yaml").read_text())
    boards = everything["ConfigMap", "usher-dashboards"]
    assert {name: json.loads(text) for name, text in boards["data"].items()} == {
        file.name: json.loads(file.read_text()) for file in (grafana / "dashboards").iterdir()
    }
    assert boards["metadata"]["labels"]["grafana_dashboard"] == "1"
    monitor = everything["ServiceMonitor", "usher-metrics"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert [endpoint["port"] for endpoint in monitor["spec"]["endpoints"]] == ["http", "https"]


def test_keda_owns_the_number_of_workers(everything):
    scaled = everything["ScaledObject", "usher-worker"]["spec"]
    assert "replicas" not in everything["Deployment", scaled["scaleTargetRef"]["name"]]["spec"]
    assert everything["Deployment", "usher-watcher"]["spec"]["replicas"] == 2
    assert scaled["triggers"][0]["metadata"] == {
        "serverAddress": KEDA["prometheusAddress"],
        "query": f'sum(max by (stream) (usher_queue_depth{{namespace="{HOME}",service="usher-worker"}}))',
        "threshold": "500",
        "ignoreNullValues": "false",
        "authModes": "bearer",
    }
    assert scaled["triggers"][0]["authenticationRef"] == {"name": "reader"}


async def test_settings_reach_their_own_pods_alone(helm, default):
    placed = {"nodeSelector": {"pool": "system"}, "tolerations": [{"key": "a"}], "priorityClassName": "high"}
    labels = {"team": "a", "app.kubernetes.io/component": "overridden"}
    objects = await helm.render(worker=placed | {"podLabels": labels})
    assert pod_of(objects, "worker")["spec"] == pod_of(default, "worker")["spec"] | placed
    assert selects({"team": "a", "app.kubernetes.io/component": "worker"}, objects, "worker")
    assert pod_of(objects, "watcher")["spec"] == pod_of(default, "watcher")["spec"]


@pytest.mark.parametrize(
    ("values", "image"),
    [
        ({"image": "redis:7"}, "docker.io/redis:7"),
        ({"image": "valkey/valkey:8", "imageRegistry": "example.com/hub"}, "example.com/hub/valkey/valkey:8"),
        ({"image": "example.com/redis:7"}, "example.com/redis:7"),
        ({"image": "mirror:5000/redis"}, "mirror:5000/redis"),
        ({"image": "localhost/redis"}, "localhost/redis"),
        ({"image": "redis:7", "imageRegistry": ""}, "redis:7"),
    ],
)
async def test_redis_image_names_one_registry(helm, default, values, image):
    assert container_of(default, "redis")["image"].startswith("docker.io/library/redis:")
    assert container_of(await helm.render(redis=values), "redis")["image"] == image


async def test_an_image_by_digest(helm):
    digest = "sha256:" + "0" * 64
    objects = await helm.render(image={"repository": "example.com:5000/usher", "tag": "1", "digest": digest})
    assert {container_of(objects, role)["image"] for role in ROLES} == {f"example.com:5000/usher@{digest}"}


async def test_a_new_declaration_replaces_every_roles_pods(helm):
    own = {"redis": {"existingSecret": "a"}, "webhook": {"existingSecret": "b"}}
    before = await helm.render(**own, **training())
    after = await helm.render(**own, **training(declaration=TRAINING["declaration"] | {"failed": True}))
    changed = [role for role in (*ROLES, "redis") if pod_of(before, role) != pod_of(after, role)]
    assert changed == list(ROLES)


async def test_two_releases_share_no_name(helm, default):
    assert not default.keys() & (await helm.render("trial")).keys()


async def test_the_notes_give_kueues_configuration(helm):
    notes = await helm.notes(kinds=["jobs.batch", "sparkclusters.spark.apache.org"], **training())
    _, configuration, _, frameworks, *_ = notes.split("\n\n")
    external = ["Job.v1.batch", "SparkCluster.v1.spark.apache.org", "Training.v1.example.com"]
    assert yaml.safe_load(configuration) == {"integrations": {"externalFrameworks": external}}
    assert frameworks.split() == ["batch/job"]
    assert "No registry has the image" in notes
