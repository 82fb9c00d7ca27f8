"""Model files: `archive` is the container, `values` the manifest, and `objects` the classes."""
