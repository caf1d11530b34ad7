"""The MCP server: its tools, prompts and resources, and the stdio transport."""
