"""The unattended run: it imports what is new, runs its jobs, and leaves proposals and a report."""
