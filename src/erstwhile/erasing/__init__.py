"""Erasure, the one exception to history: choose, plan, wipe the ledger and the index, then clean every file."""
