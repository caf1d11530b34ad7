"""Plans the import of other systems' memories."""
