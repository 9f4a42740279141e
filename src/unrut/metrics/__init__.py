"""The instrument: embeddings, categories and concentration."""
