"""Prefect flows: wiring only."""

from stayrank.privacy import silence_telemetry

silence_telemetry()
