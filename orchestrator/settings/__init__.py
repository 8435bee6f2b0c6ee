"""From sweep files and the command line to a typed configuration that knows each value's source."""
