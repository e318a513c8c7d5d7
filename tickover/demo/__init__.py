"""`tickover demo`: one incident at a toy shop, on a fast clock, told from the log as it happens."""
