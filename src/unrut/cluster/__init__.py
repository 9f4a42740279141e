"""A run as a Ray job.

The Jobs API can start a command on the head node and read what it prints, and that is all that is used. The user's
side is a mirror: a run folder whose journal is a copy, and whose inbox is passed on.
"""
