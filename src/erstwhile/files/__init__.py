"""The memory to and from files: readers, imports, exports and the vault."""
