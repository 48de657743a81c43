"""Raw values to numbers, dates and categories."""
