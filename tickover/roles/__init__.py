"""What `tickover up` does once the file is applied: keep one process of each role running."""
