# A cohort with intents, never restarted.
controller: {restart: never}
