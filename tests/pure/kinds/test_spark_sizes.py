"""Spark's rules, which must hold under both operators."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.pure.kinds.objects import (
    APACHE,
    KUBEFLOW,
    a_kubeflow_app,
    accepted,
    an_apache_app,
    pod_spec,
    seeded,
)


def kubeflow(conf, language="JVM"):
    ending = {"JVM": "jar", "Python": "py", "R": "R"}[language]
    return KUBEFLOW, a_kubeflow_app(sparkConf=conf, mainApplicationFile=f"local:///app.{ending}")


def apache(conf, language="JVM"):
    field = {"JVM": "jars", "Python": "pyFiles", "R": "sparkRFiles"}[language]
    return APACHE, an_apache_app(sparkConf=conf, **{field: "local:///app"})


pytestmark = pytest.mark.parametrize("operator", [kubeflow, apache])


def resources(operator, role, conf, language="JVM"):
    conf = {"spark." + key.replace("ROLE", role): value for key, value in conf.items()}
    return pod_spec(*operator(conf, language), role)["containers"][0]["resources"]


HEAP, SHARED_FACTOR = "ROLE.memory", "kubernetes.memoryOverheadFactor"
OFF_HEAP = {HEAP: "4g", "memory.offHeap.size": "4g"}
PYSPARK = {HEAP: "2g", "executor.pyspark.memory": "512m"}
ON = {"memory.offHeap.enabled": "true"}


@pytest.mark.parametrize(
    ("language", "conf", "driver", "executor"),
    [
        ("JVM", {}, 1408, 1408),
        ("JVM", {HEAP: "1g"}, 1408, 1408),
        ("JVM", {HEAP: "1024"}, 1408, 1408),
        ("JVM", {HEAP: "512m"}, 896, 896),
        ("Python", {HEAP: "512m"}, 896, 896),
        ("Python", {HEAP: "1g"}, 1433, 1433),
        ("R", {HEAP: "1g"}, 1433, 1433),
        ("JVM", {HEAP: "4g"}, 4505, 4505),
        ("Python", {HEAP: "8g"}, 11468, 11468),
        ("Python", {HEAP: "1g", SHARED_FACTOR: "0.1"}, 1408, 1408),
        ("JVM", {HEAP: "8g", "ROLE.memoryOverheadFactor": "0.2", SHARED_FACTOR: "0.5"}, 9830, 9830),
        ("JVM", {HEAP: "2g", "ROLE.memoryOverhead": "100m"}, 2148, 2148),
        ("JVM", {HEAP: "1g", "ROLE.minMemoryOverhead": "1g"}, 2048, 2048),
        ("JVM", OFF_HEAP | ON, 4505, 8601),
        ("JVM", OFF_HEAP, 4505, 4505),
        ("Python", PYSPARK, 2867, 3379),
        ("JVM", PYSPARK, 2432, 2432),
        ("R", PYSPARK, 2867, 2867),
        *(("JVM", {HEAP: heap}, 2432, 2432) for heap in ("2g", "2G", "2048", "2GB", " 2097153k ")),
        ("JVM", {HEAP: "8g", SHARED_FACTOR: "0"}, 8576, 8576),
        ("JVM", {"ROLE.memoryOverhead": "0"}, 1024, 1024),
        ("JVM", ON | {"memory.offHeap.size": str(3 * 2**20)}, 1408, 1411),
    ],
)
def test_memory(operator, language, conf, driver, executor):
    for role, want in {"driver": driver, "executor": executor}.items():
        found = resources(operator, role, conf, language)
        assert found["requests"]["memory"] == found["limits"]["memory"] == f"{want}Mi"


@pytest.mark.parametrize("role", ["driver", "executor"])
@pytest.mark.parametrize(
    ("conf", "request_", "limit"),
    [
        ({}, "1", None),
        ({"ROLE.cores": "2"}, "2", None),
        ({"ROLE.cores": "2", "kubernetes.ROLE.request.cores": "250m"}, "250m", None),
        ({"kubernetes.ROLE.limit.cores": "1.5"}, "1", "1.5"),
    ],
)
def test_cpu(operator, role, conf, request_, limit):
    found = resources(operator, role, conf)
    assert (found["requests"]["cpu"], found["limits"].get("cpu")) == (request_, limit)


def test_a_device_counts_for_its_role_only(operator):
    conf = {"executor.resource.gpu.amount": "2", "executor.resource.gpu.vendor": "nvidia.com"}
    assert resources(operator, "executor", conf)["limits"]["nvidia.com/gpu"] == "2"
    assert "nvidia.com/gpu" not in resources(operator, "driver", conf)["limits"]


def dynamic(**settings):
    return {
        f"spark.dynamicAllocation.{key}": value for key, value in ({"enabled": "true"} | settings).items()
    }


@pytest.mark.parametrize(
    ("conf", "count", "needed"),
    [
        ({}, 2, 2),
        ({"spark.executor.instances": "7"}, 7, 7),
        ({"spark.executor.instances": "0"}, 0, 0),
        (dynamic(enabled="false", maxExecutors="9"), 2, 2),
        (dynamic(enabled=" TRUE", maxExecutors="9"), 9, 0),
        (dynamic(maxExecutors="9", minExecutors="2", initialExecutors="4"), 9, 2),
        (dynamic(maxExecutors="3") | {"spark.executor.instances": "5"}, 5, 0),
        (dynamic() | {"spark.kubernetes.driver.master": "local[4]"}, 0, 0),
    ],
)
def test_executor_count(operator, conf, count, needed):
    owner = accepted(*operator(conf))
    assert [(each.name, each.count) for each in owner.pod_sets] == [("driver", 1), ("executor", count)]
    assert owner.needed == {"driver": 1, "executor": needed}


@pytest.mark.parametrize(
    ("conf", "remedy"),
    [(dynamic(), "Set maxExecutors"), ({"spark.driver.resource.gpu.amount": "1"}, "resource.gpu.vendor")],
)
def test_what_cannot_be_sized_is_refused(operator, conf, remedy):
    kind, obj = operator(conf)
    assert remedy in kind.read(obj).refusal


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("spark.driver.memory", ["1.5g", "3Gi", "-3g", "3 g", "", "٣g", "9" * 5000, "99999p"]),
        ("spark.executor.memoryOverhead", ["10%"]),
        ("spark.executor.cores", ["0", "0.5", "300m", "-3"]),
        ("spark.executor.instances", ["-3", "3.0", "9" * 5000]),
        ("spark.kubernetes.driver.request.cores", ["-3", "3 cores"]),
        ("spark.kubernetes.memoryOverheadFactor", ["-0.3", "nan", "inf"]),
        ("spark.dynamicAllocation.enabled", ["yes"]),
    ],
)
def test_a_bad_setting_is_refused_by_name_and_not_quoted(operator, key, values):
    refusals = set()
    for value in [*values, "hunter2"]:
        kind, obj = operator({key: value})
        refusals.add(kind.read(obj).refusal)
    (refusal,) = refusals
    assert refusal.startswith(f"spec.sparkConf[{key}] must be ")


languages = st.sampled_from(["JVM", "Python", "R"])


@seeded
@given(st.integers(1, 2**20), st.sampled_from(["{m}", "{m}m", "{m}MB", "{k}k", "{k}Kb", "{b}b"]), languages)
def test_every_spelling_of_a_heap_gives_it_and_its_overhead(operator, mib, spelling, language):
    heap = spelling.format(m=mib, k=mib * 1024 + 1023, b=mib * 2**20)
    overhead = max(mib * (1 if language == "JVM" else 4) // 10, 384)
    assert (
        resources(operator, "executor", {HEAP: heap}, language)["requests"]["memory"] == f"{mib + overhead}Mi"
    )


sizes = st.integers(0, 2**16).map("{}m".format)
settings = st.fixed_dictionaries(
    {},
    optional={
        "ROLE.memoryOverhead": sizes,
        "ROLE.minMemoryOverhead": sizes,
        "ROLE.memoryOverheadFactor": st.floats(0, 4).map(str),
        SHARED_FACTOR: st.floats(0, 4).map(str),
        "memory.offHeap.size": sizes,
        "memory.offHeap.enabled": st.sampled_from(["true", "false"]),
        "executor.pyspark.memory": sizes,
    },
)


@seeded
@given(settings, st.integers(1, 2**16), st.integers(0, 2**16), languages)
def test_a_pod_holds_its_heap_and_grows_with_it(operator, conf, heap, more, language):
    def request(role, mib):
        return int(resources(operator, role, conf | {HEAP: str(mib)}, language)["requests"]["memory"][:-2])

    assert (
        heap
        <= request("driver", heap)
        <= request("executor", heap)
        <= request("executor", heap + more) - more
    )
