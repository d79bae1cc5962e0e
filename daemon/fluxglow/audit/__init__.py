"""What an auditor asks for: the record of a lot, and the agreement of machine and inspectors."""
