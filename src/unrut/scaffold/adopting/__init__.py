"""Reads a task that was written for OpenEvolve or ShinkaEvolve. Nothing of theirs is run to find out what it says."""
