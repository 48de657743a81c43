"""Reading tables, joining sources and generating datasets."""
