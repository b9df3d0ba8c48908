"""How well a model does: on a labelled source, or on its own documents by leave-one-out."""
