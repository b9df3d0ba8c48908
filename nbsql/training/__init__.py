"""Getting documents into a model, changing them, and taking them out."""
