"""Reading the ledger: what stands, and how to find it."""
