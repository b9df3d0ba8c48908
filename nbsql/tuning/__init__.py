"""Fitting a model's few scoring parameters to its own documents."""
