"""What remembered text says about code, and what became of that code."""
