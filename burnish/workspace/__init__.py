"""Every operation on a workspace. The command line calls these, and adds only printing."""

from burnish.workspace.changes import Changes
from burnish.workspace.experiments import Experiments
from burnish.workspace.growing import Growing
from burnish.workspace.serving import Requests
from burnish.workspace.viewing import Viewing


class Workspace(Requests, Experiments, Changes, Growing, Viewing):
    """A folder with a `burnish.yaml`. One instance serves any number of threads.

    >>> workspace = Workspace(".")  # doctest: +SKIP
    >>> result = workspace.run("venue-blurb", "name[The Mill], food[Italian]")  # doctest: +SKIP
    """
