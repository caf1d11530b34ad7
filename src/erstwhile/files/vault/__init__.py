"""The Markdown folder: the owner's notes, and pages written from the ledger."""
