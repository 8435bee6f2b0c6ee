"""The output directory: its records, its lock, the retention of weights, and migrations."""
