"""Views of the ledger's traces and runs."""

from burnish.traces.tracker import Tracker, TrackingSettings

__all__ = ["Tracker", "TrackingSettings"]
