"""One module for each command. Both the command line and the Python API call them."""
