"""The live release in memory, kept in step with the lake."""

import logging
import time
from functools import lru_cache
from threading import Event

from stayrank.errors import LakeError
from stayrank.lake import Lake
from stayrank.releases.live import Release, open_release, release_stamp
from stayrank.releases.versions import NEW_CITY

POLL_SECONDS = 1.0
_NEVER_READ = object()
log = logging.getLogger(__name__)


class Served:
    """One release, read so far that no request needs the lake.

    Attributes:
        newest: A version of its newest run, or None if nothing is live.
        stale_cities: The date of each city's model, where the last night did not renew it.
        near: Gives the known cities that a spelling may be a slip for.
    """

    def __init__(self, release: Release) -> None:
        release.load()
        self.release, self.newest = release, release.newest()
        self.stale_cities = release.stale_cities()
        self.answers_new_cities = bool(release.weeks(NEW_CITY))
        self.near = lru_cache(maxsize=1_024)(release.names.near)


class Catalogue:
    """Follows a lake's release. One thread refreshes it while others read it without a lock.

    Attributes:
        served: The last release that could be read whole. None until one has had a model.
        problem: Why the last pass could not read the lake, for the log. Empty if it could.
        confirmed_at: Unix time at which the lake was last read without a problem.
    """

    def __init__(self, lake: Lake, poll_seconds: float = POLL_SECONDS) -> None:
        self.lake, self.poll_seconds = lake, poll_seconds
        self.served: Served | None = None
        self.problem, self.confirmed_at = "", time.time()
        self._stamp: object = _NEVER_READ
        self._logged = ""

    def follow(self, stop: Event) -> None:
        """Refresh until told to stop."""
        self.refresh()
        while not stop.wait(self.poll_seconds):
            self.refresh()

    def refresh(self) -> None:
        """Take up a new release, whole or not at all."""
        try:
            self._catch_up()
        except Exception as error:  # nothing in the lake may end the service
            self.problem = str(error) or repr(error)
        else:
            self.problem, self.confirmed_at = "", time.time()
        if (state := self._describe()) != self._logged:
            self._logged = state
            log.log(logging.WARNING if self.problem else logging.INFO, "%s", state)

    def _catch_up(self) -> None:
        stamp = release_stamp(self.lake)
        if self.served and stamp == self._stamp:
            return
        release = open_release(self.lake)
        if self.served and not release.exists:
            raise LakeError("The lake has lost its record of what is live.", "Restore it.")
        served = Served(release)
        if self.served or served.newest:
            self.served, self._stamp = served, stamp

    def _describe(self) -> str:
        if self.served and self.served.newest:
            cities, newest = self.served.release.cities, self.served.newest
            state = f"Cities in memory: {len(cities):,}. The newest model is {newest.model_id}."
        else:
            state = "Waiting for `stayrank run` to publish a ranking."
        return f"{state} The lake cannot be read: {self.problem}" if self.problem else state
