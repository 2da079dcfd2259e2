"""One skill's experiment in MLflow, and how far it has caught up."""

from typing import Any

from mlflow import MlflowClient

from burnish.ledger import Ledger
from burnish.records import digest
from burnish.traces.tracker import local_uri


class Destination:
    def __init__(self, ledger: Ledger, uri: str, skill: str) -> None:
        self.ledger = ledger
        self.skill = skill
        self.client = MlflowClient(uri)
        folder = ledger.database.folder
        artifacts = (folder / "artifacts" / skill).as_uri() if uri == local_uri(folder) else None
        found = self.client.get_experiment_by_name(skill)
        if found and found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        if found and artifacts and found.artifact_location != artifacts:
            # The workspace was moved or copied, and MLflow would go on writing into the old folder.
            self.client.rename_experiment(found.experiment_id, f"{skill} (before move {found.experiment_id})")
            self.client.delete_experiment(found.experiment_id)
            found = None
        found = found or self.client.get_experiment(self.client.create_experiment(skill, artifacts))
        self.experiment: str = found.experiment_id
        self._identity = digest([found.experiment_id, found.creation_time])  # a new store starts from nothing

    def mark(self, name: str) -> dict[str, Any]:
        return self.ledger.exports.mark(f"{self._identity}/{name}")

    def set_mark(self, name: str, **mark: Any) -> None:
        self.ledger.exports.set_mark(f"{self._identity}/{name}", mark)
