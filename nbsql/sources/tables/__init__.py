"""Rows and columns. Each format's reader yields rows to `table`, which finds the header, the text and the labels."""
