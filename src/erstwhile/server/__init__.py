"""Everything that listens: MCP over stdio and HTTP, OAuth, accounts and the dashboard."""
