"""The Python driver. It uses the standard library alone, and loads each part when a cell needs it."""
