"""The Expedia log's headers, by stayrank's names for them."""

EXPEDIA_OFFERS = {
    "search_id": "srch_id",
    "searched_at": "date_time",
    "city": "srch_destination_id",
    "hotel_id": "prop_id",
    "price": "price_usd",
    "clicked": "click_bool",
    "booked": "booking_bool",
    "random_order": "random_bool",
    "stars": "prop_starrating",
    "review_rating": "prop_review_score",
}
EXPEDIA_STAY = {"nights": "srch_length_of_stay", "lead_days": "srch_booking_window"}
EXPEDIA_PARTY = {
    "adults": "srch_adults_count",
    "children": "srch_children_count",
    "rooms": "srch_room_count",
}
EXPEDIA_COLUMNS = EXPEDIA_OFFERS | EXPEDIA_STAY | EXPEDIA_PARTY
