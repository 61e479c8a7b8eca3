"""Prefect flows: wiring only."""

from stayrank.garbage import collect_seldom
from stayrank.privacy import silence_telemetry

silence_telemetry()
collect_seldom()
