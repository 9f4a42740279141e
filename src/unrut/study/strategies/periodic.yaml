# Intents, restarted on a fixed interval.
controller:
  restart: {every: 5}
