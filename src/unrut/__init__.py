"""unrut runs cohorts of language-model agents and breaks the rut when they repeat each other."""
