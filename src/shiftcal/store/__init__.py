"""Keyed artefacts: their keys, manifests and atomic writes."""
