"""Columns that several tables share."""

from stayrank.schemas.table import Column

MONEY = "currency per room per night"

CITY = Column("city", "label", "The city's name or id.")
WEEK = Column("week", "id", "ISO week, such as `2016-W45`.")
HOTEL_ID = Column("hotel_id", "id", "The hotel's id, as text.")
AS_OF = Column("as_of", "date", "Only what was known before this date was used.")
MODEL_ID = Column("model_id", "id", "The fitted demand model.")
VERSION = Column("version", "id", "The as-of date and a fingerprint of what made the model.")
BATCH = Column("batch", "id", "What one run stored, for all of its cities and weeks.")
