"""The one change path: scrub, plan, check, commit."""
