"""Takes files in: for the owner's `import`, and for an agent's `ingest` of a path."""
