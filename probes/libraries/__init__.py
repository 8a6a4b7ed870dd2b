"""One probe file per library. The doctor reads their constants as text; only workers run them."""
