"""Playing agents on deals, and checking and comparing the results."""
