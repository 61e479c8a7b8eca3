"""The demand model: what travellers' choices say about hotels and prices."""
