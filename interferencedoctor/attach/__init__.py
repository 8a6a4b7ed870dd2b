"""`attach`: watches a live process and its children from outside, and changes nothing in them."""
