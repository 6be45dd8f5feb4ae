"""Playing agents on deals, and storing, checking and comparing the results."""
