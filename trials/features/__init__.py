"""What frozen networks compute once for all cells."""
