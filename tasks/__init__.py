"""Prefect tasks. Each reads tables, calls the library and writes tables."""

from stayrank.privacy import silence_telemetry

silence_telemetry()
