"""Usher runs any kind of Kubernetes job under Kueue."""
