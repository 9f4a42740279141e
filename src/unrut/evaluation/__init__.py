"""Evaluators, and the sandbox in which generated code runs."""
