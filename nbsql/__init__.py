"""A Naive Bayes text classifier that lives in PostgreSQL."""

lazy from nbsql.classifier import Classifier
lazy from nbsql.errors import NbsqlError
lazy from nbsql.models import Settings
lazy from nbsql.predictions import Prediction
lazy from nbsql.sources import ReadOptions

__all__ = ["Classifier", "NbsqlError", "Prediction", "ReadOptions", "Settings"]
