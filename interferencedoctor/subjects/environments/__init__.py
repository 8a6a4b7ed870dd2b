"""`bisect`: reads the two sides, and builds the throwaway environments that lie between them."""
