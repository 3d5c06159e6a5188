"""Backbones, the one training loop, and feature extraction."""
