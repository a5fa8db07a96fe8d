"""A house, its players and their enemies on the ledger, through seeded schedules of faults."""
