"""Connecting to PostgreSQL, the schema's version, and the embedded server."""
