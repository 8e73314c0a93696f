"""Small CRDs."""

from worker.kinds.schemas.definitions import definitions_in

TEXT, NUMBER, FLAG = ({"type": name} for name in ("string", "integer", "boolean"))
KEPT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def struct(*required, **properties):
    properties = {name: schema for name, schema in properties.items() if schema is not None}
    return {"type": "object", "properties": properties, "required": list(required)}


def list_of(items):
    return {"type": "array", "items": items}


def map_of(values):
    return {"type": "object", "additionalProperties": values}


def one_of(*choices):
    return TEXT | {"enum": list(choices)}


def template_schema(metadata=None, **spec):
    usual = {"containers": list_of(KEPT), "nodeSelector": map_of(TEXT)}
    usual |= {"tolerations": list_of(KEPT), "schedulingGates": list_of(KEPT)}
    metadata = metadata or struct(labels=map_of(TEXT), annotations=map_of(TEXT))
    return struct(metadata=metadata, spec=struct(**usual | spec))


TEMPLATE = template_schema()


def a_version(name, spec, status=None, served=True):
    return {"name": name, "served": served, "schema": {"openAPIV3Schema": struct(spec=spec, status=status)}}


def a_crd(spec, status=None, kind="Render", **fields):
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    usual = {"group": "studio.test", "names": names, "versions": [a_version("v1", spec, status)]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.studio.test"},
        "spec": usual | {"scope": "Namespaced"} | fields,
    }


def definition_of(*args, **fields):
    (definition,) = definitions_in([a_crd(*args, **fields)]).values()
    return definition
