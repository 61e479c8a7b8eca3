"""From a demand model and past bookings, to what each hotel of a city is worth in a coming week."""
