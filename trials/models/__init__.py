"""One file an architecture, named as its recipe names it."""
