"""What is read from the measurements of each kind of examination."""
