"""What runs when. Private: import from `tickover`."""
