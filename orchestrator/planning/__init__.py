"""From sweep files to cells, without Ray or torch."""
