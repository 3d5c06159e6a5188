"""Scores, tables and MLflow."""
