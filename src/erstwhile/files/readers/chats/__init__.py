"""Readers of conversations: coding agents' transcripts and chat exports."""
