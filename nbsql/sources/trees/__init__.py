"""A file for each document: in folders, in archives, or named by a list."""
