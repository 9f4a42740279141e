"""The controller that decides, the driver that acts, and the workers that host the lineages."""
