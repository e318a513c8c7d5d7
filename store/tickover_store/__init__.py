"""What is true. Private: import from `tickover`."""
