"""The working copy: a folder of Markdown that holds the owner's own notes, and pages generated from the ledger."""
