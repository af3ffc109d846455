"""What the provers share at their borders: JSON, sizes of memory, and errors for bad input."""
