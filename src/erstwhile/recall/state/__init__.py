"""What is derived from the ledger on read: status, history, labels, trust and similar claims."""
