"""What happens inside a lineage: briefs, prompts and the Reflexion step."""
