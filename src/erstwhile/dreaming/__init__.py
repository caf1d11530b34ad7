"""The unattended run: imports what is new, then runs jobs that write as an agent would."""
