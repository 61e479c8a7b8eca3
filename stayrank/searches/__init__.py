"""Learning value from search logs: which of the hotels shown drew clicks and bookings."""
