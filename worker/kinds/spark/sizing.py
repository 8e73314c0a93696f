"""What Spark asks of Kubernetes for its own container."""

from typing import Literal, TypeVar

from worker.kinds.draft import Refusal
from worker.kinds.spark.conf import Conf
from worker.text import cut

Role = Literal["driver", "executor"]
Language = Literal["JVM", "Python", "R"]
ROLES: tuple[Role, ...] = ("driver", "executor")

_HEAP_MIB = 1024
_LEAST_OVERHEAD_MIB = 384
_OVERHEAD_FACTORS: dict[Language, float] = {"JVM": 0.1, "Python": 0.4, "R": 0.4}
_LARGEST_JVM_INT = 2**31 - 1

_T = TypeVar("_T")


def resources(conf: Conf, role: Role, language: Language) -> dict[str, dict[str, str]]:
    """The requests and limits that Spark sets, over whatever the template has."""
    both = {"memory": f"{memory_mib(conf, role, language)}Mi"} | _devices(conf, role)
    cores = conf.whole(f"spark.{role}.cores", least=1) or 1
    request = conf.quantity(f"spark.kubernetes.{role}.request.cores") or str(cores)
    limit = conf.quantity(f"spark.kubernetes.{role}.limit.cores")
    return {"requests": {"cpu": request} | both, "limits": ({"cpu": limit} if limit else {}) | both}


def memory_mib(conf: Conf, role: Role, language: Language) -> int:
    heap = _or(conf.mebibytes(f"spark.{role}.memory"), _HEAP_MIB)
    total = heap + _overhead_mib(conf, role, language, heap)
    if role == "executor" and conf.flag("spark.memory.offHeap.enabled"):
        total += conf.mebibytes("spark.memory.offHeap.size", bare_unit=1) or 0
    if role == "executor" and language == "Python":
        total += conf.mebibytes("spark.executor.pyspark.memory") or 0
    return total


def _overhead_mib(conf: Conf, role: Role, language: Language, heap: int) -> int:
    if (given := conf.mebibytes(f"spark.{role}.memoryOverhead")) is not None:
        return given
    shared = _or(conf.factor("spark.kubernetes.memoryOverheadFactor"), _OVERHEAD_FACTORS[language])
    factor = _or(conf.factor(f"spark.{role}.memoryOverheadFactor"), shared)
    least = _or(conf.mebibytes(f"spark.{role}.minMemoryOverhead"), _LEAST_OVERHEAD_MIB)
    # In floating point and cut to an Int, as Spark does it, so that the two agree to the MiB.
    return max(int(min(factor * heap, _LARGEST_JVM_INT)), least)


def _devices(conf: Conf, role: Role) -> dict[str, str]:
    prefix, devices = f"spark.{role}.resource.", {}
    for name in (key.removesuffix(".amount") for key in conf.under(prefix) if key.endswith(".amount")):
        if amount := conf.whole(f"{prefix}{name}.amount"):
            if not (vendor := conf.text(f"{prefix}{name}.vendor")):
                raise Refusal(
                    "spec.sparkConf asks for a resource with no vendor. "
                    f"Set {cut(prefix + name, 200)}.vendor, such as nvidia.com"
                )
            devices[f"{vendor}/{name}"] = str(amount)
    return devices


def _or(value: _T | None, default: _T) -> _T:
    """Zero is a value."""
    return default if value is None else value
