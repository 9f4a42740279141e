def pack():
    """A grid of five by five, and one small circle in a gap."""
    grid = [(0.1 + 0.2 * column, 0.1 + 0.2 * row, 0.0999) for row in range(5) for column in range(5)]
    return [*grid, (0.2, 0.2, 0.04)]
