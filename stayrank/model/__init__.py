"""The one model behind every ranking, and the one function that scores offers with it."""

from stayrank.model.city import CityModel, Hotels
from stayrank.model.claims import Claims
from stayrank.model.offers import Offers, match_offers, stored_offers
from stayrank.model.scoring import Scores, score
from stayrank.model.tables import ranking_table, unranked_table
from stayrank.model.tastes import Tastes
from stayrank.model.travellers import SeenOffer, Traveller, Trip
