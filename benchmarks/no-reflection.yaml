# Every call is an attempt.
cohort: {memory: 0}
