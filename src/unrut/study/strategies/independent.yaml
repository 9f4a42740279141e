# The same prompt, sampled again and again.
extends: hinted.yaml
cohort: {intents: none}
