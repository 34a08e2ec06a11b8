"""A stored study and what is said of it: results, statistics, tables and the report."""
