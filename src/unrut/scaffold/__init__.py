"""A task to start from: a template, or one that was written for another tool. And checking a task before a run."""

FIRST_MODEL = "openai/gpt-6-luna"
"""What a new task names, until its user chooses."""
