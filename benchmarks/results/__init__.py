"""`make results`: our full-size runs beside the published numbers, in the manual and the README."""
