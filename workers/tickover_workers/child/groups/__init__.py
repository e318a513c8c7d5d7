"""The built-in tool groups, and MCP. Each module is named after its group and has `tools(context)`."""
