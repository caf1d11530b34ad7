"""The search index: postings and vectors, and how they follow the ledger."""
