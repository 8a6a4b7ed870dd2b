"""Everything that runs inside the examined interpreter. Standard library only, Python 3.7 up."""
