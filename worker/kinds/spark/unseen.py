"""Settings by which Spark's pods could be larger, or more, than the application shows."""

import re

from worker.kinds.spark.conf import Conf
from worker.kinds.spark.sizing import ROLES
from worker.text import cut

_RESIZE_PLUGIN = "ExecutorResizePlugin"
_HARMLESS_STEPS = {"org.apache.spark.deploy.k8s.features.VolcanoFeatureStep"}
# The first two set the pods' requests. The last hands the executors' template to the driver.
_NEEDED_STEPS = ("BasicDriverFeatureStep", "BasicExecutorFeatureStep", "PodTemplateConfigMapStep")
_SIZING_PROPERTY = re.compile(
    r"-D(spark\.(?:"
    r"executor\.(?:instances|cores|memory|minMemoryOverhead|pyspark\.memory|resource\.)"
    r"|(?:streaming\.)?dynamicAllocation\.(?:enabled|(?:initial|min|max)Executors)"
    r"|kubernetes\.(?:memoryOverheadFactor|executor\.(?:request\.cores|podTemplate|pod\.))"
    r"|memory\.offHeap\.|plugins"
    r")[\w.]*)"
)


def unseen_sizes(conf: Conf, template_field: str) -> str:
    """A refusal, or nothing. `template_field` is where the operator takes a template, with {} for a role."""
    for role in ROLES:
        prefix = f"spark.kubernetes.{role}."
        if (key := prefix + "podTemplateFile") in conf:
            return (
                f"{conf.field(key)} names a file that Usher cannot read, so the pods cannot be sized. "
                f"Move the file's content to {template_field.format(role)}, and remove that setting"
            )
        if set(_classes(conf, key := prefix + "pod.featureSteps")) - _HARMLESS_STEPS:
            return (
                f"{conf.field(key)} runs code that may change the pods after they are sized. "
                f"Put what it adds in {template_field.format(role)}, and remove that setting"
            )
        if step := _among(conf, key := prefix + "pod.excludedFeatureSteps", _NEEDED_STEPS):
            return f"without {step} the pods are not as they were sized. Take it out of {conf.field(key)}"
    for key in ("spark.plugins", "spark.plugins.defaultList"):
        if _among(conf, key, (_RESIZE_PLUGIN,)):
            return (
                f"{_RESIZE_PLUGIN} enlarges running executors beyond their quota. Take it out of "
                f"{conf.field(key)}, and set spark.executor.memoryOverhead to the most that they need"
            )
    for key in ("spark.driver.extraJavaOptions", "spark.driver.defaultJavaOptions"):
        if found := _SIZING_PROPERTY.search(conf.text(key)):
            return (
                f"{conf.field(key)} sets {cut(found[1], 100)}, which is not counted in the quota. "
                "Move that setting to spec.sparkConf"
            )
    return ""


def _classes(conf: Conf, key: str) -> list[str]:
    return [name.strip() for name in conf.text(key).split(",") if name.strip()]


def _among(conf: Conf, key: str, names: tuple[str, ...]) -> str:
    listed = {name.rpartition(".")[2] for name in _classes(conf, key)}
    return next((name for name in names if name in listed), "")
