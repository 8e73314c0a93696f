"""Kueue's and Kubernetes' objects, keys and patches, as types. Nothing here knows of a kind or decides."""
