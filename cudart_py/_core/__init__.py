"""The machinery behind the public classes: contexts, release, stream order and element types."""
