"""Model calls through LiteLLM, the local model, and reading replies."""
