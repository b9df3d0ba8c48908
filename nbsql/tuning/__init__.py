"""Fitting a model's few scoring parameters to its own documents."""

lazy from nbsql.tuning.result import Figures, Tuning
lazy from nbsql.tuning.search import tune, tune_automatically

__all__ = ["Figures", "Tuning", "tune", "tune_automatically"]
