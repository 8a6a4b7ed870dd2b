"""What `run` and `attach` share: watching processes from outside, and naming their libraries."""
