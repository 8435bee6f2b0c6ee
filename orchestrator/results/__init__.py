"""From an output directory to its scores, comparisons, tables and figures."""
