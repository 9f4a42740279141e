# Everything but intents, in a cohort small enough to collapse and restart within 60 calls.
cohort: {size: 4, intents: none}
