"""Stages. Each declares what it reads and writes, and calls the library. See `stage`."""

from stayrank.privacy import silence_telemetry

silence_telemetry()
