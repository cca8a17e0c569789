"""Reading data files, and reading and writing model files."""
