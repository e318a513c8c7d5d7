"""The built-in tool groups. Each module is named after its group and has `tools(scope)`."""
