"""The dashboard: pages that read the ledger, and through which the owner acts."""
