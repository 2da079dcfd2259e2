"""Other tools' records as traces. They have version 0, and no place in the review queue."""

from burnish.traces.importers.importing import Imported, import_traces
from burnish.traces.importers.sources import NothingToImport, home_of

__all__ = ["Imported", "NothingToImport", "home_of", "import_traces"]
