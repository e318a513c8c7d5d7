"""What does the work. Private: import from `tickover`."""
