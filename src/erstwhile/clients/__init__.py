"""This machine's AI clients: setup, hooks, guidance, the doctor, and the relay to a remote memory."""
