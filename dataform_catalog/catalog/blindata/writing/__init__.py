"""Making changes, and proving that the tenant kept them."""
