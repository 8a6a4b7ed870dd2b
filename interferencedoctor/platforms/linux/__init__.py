"""What only Linux offers."""
