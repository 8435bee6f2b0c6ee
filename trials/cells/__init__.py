"""What a cell is, what it records, and how it is scored. Nothing here imports torch."""
