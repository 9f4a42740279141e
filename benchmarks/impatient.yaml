# Every call is an attempt, and a lineage that is stuck for two of them gives up its slot.
cohort: {memory: 0}
controller: {lineage_patience: 2}
