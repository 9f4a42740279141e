import numpy as np


def priority(item, free):
    """First fit."""
    return -np.arange(len(free))
