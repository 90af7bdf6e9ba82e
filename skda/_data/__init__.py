"""Table parsing, input validation, the source and target samples, encoding and scaling."""
