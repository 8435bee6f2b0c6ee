"""The file formats. Each module has a function that recognises its format, and one that yields its rows."""
