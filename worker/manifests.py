"""Read Kubernetes objects and declarations from the files that people save."""

import sys
from pathlib import Path
from typing import Any

import yaml

from worker.errors import UsherError


def read_objects(path: Path) -> list[dict[str, Any]]:
    """Every object in a YAML or JSON file, Lists unwrapped. `-` is standard input."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        documents = [document for document in yaml.load_all(data, yaml.CSafeLoader) if document]
    except (OSError, yaml.YAMLError) as error:
        raise UsherError(f"{path}: {error}") from error
    return [item for document in documents for item in document.get("items", [document])]
