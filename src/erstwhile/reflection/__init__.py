"""One queue of findings. A check is a small function; a verdict is an ordinary change, and is remembered."""
