"""MLflow, as a view of the store that one local job rebuilds: a run for each backbone and each scored fit."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shiftcal.files import read_json, write_atomically
from shiftcal.paths import STATE, STORE
from shiftcal.progress import Progress, log
from shiftcal.store.artefacts import content, read_manifest
from shiftcal.store.keys import digest
from shiftcal.study.plan import Plan

DATABASE = Path("mlflow.db")  # Where a bare `mlflow ui` looks.


@dataclass
class Run:
    name: str
    tags: dict[str, str]
    params: dict[str, Any]
    metrics: list[tuple[str, float, int]] = field(default_factory=list)  # Name, value and step.

    @property
    def key(self) -> str:
        """Which run this is."""
        return digest([self.tags, self.params])[:16]

    @property
    def result(self) -> str:
        return digest(self.metrics)[:16]


def has_store() -> bool:
    return bool(os.environ.get("MLFLOW_TRACKING_URI")) or DATABASE.exists()


def is_tracked(plan: Plan) -> bool:
    marker = _marker(plan)
    return has_store() and marker.exists() and marker.read_text() == _state(plan)


def where() -> str:
    """The address itself is never printed or stored: it may hold a password."""
    return "the server at MLFLOW_TRACKING_URI" if os.environ.get("MLFLOW_TRACKING_URI") else str(DATABASE)


def run(plan: Plan) -> None:
    """A server that is down costs nothing but a warning: the next run logs whatever is missing."""
    runs = list(runs_of(plan))
    try:
        _log(_client(), plan.name, runs)
    except Exception as error:  # Each kind of tracking store has its own. Their text may quote the address.
        if not os.environ.get("MLFLOW_TRACKING_URI"):
            raise
        log.warning("could not log to %s (%s). No result is lost: run again to log.", where(), type(error).__name__)
        return
    write_atomically(_marker(plan), _state(plan).encode())


def logged_runs(study: str, scratch: Path) -> list[Any] | None:
    """None if there is no answer. A local database is read from a copy, since opening one can write to it."""
    try:
        own = not os.environ.get("MLFLOW_TRACKING_URI")
        client = _client(Path(shutil.copy(DATABASE, scratch)) if own else DATABASE)
        experiment = client.get_experiment_by_name(study)
        runs = _search(client, experiment.experiment_id) if experiment else []
        return [run for run in runs if run.info.status == "FINISHED"]
    except Exception:  # Each kind of tracking store has its own. Their text may quote the address.
        return None


def _client(database: Path = DATABASE) -> Any:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # Its default waits four minutes.
    from mlflow import MlflowClient

    if address := os.environ.get("MLFLOW_TRACKING_URI"):
        return MlflowClient(address)
    if not database.exists():
        # The schema takes many steps to build, and a database that was interrupted halfway never opens again.
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        fresh = database.with_name(f".{database.name}.{os.getpid()}.partial")
        SqlAlchemyStore(f"sqlite:///{fresh}", "mlruns").engine.dispose()
        fresh.rename(database)
    return MlflowClient(f"sqlite:///{database}")


def _log(client: Any, study: str, runs: list[Run]) -> None:
    from mlflow.entities import Metric, Param

    experiment = client.get_experiment_by_name(study)
    if experiment and experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    experiment_id = experiment.experiment_id if experiment else client.create_experiment(study)

    missing = {run.key: run for run in runs}
    results = {key: run.result for key, run in missing.items()}
    for old in list(_search(client, experiment_id)):
        tags, run_id = old.data.tags, old.info.run_id
        key = tags["shiftcal.key"]
        if old.info.status != "FINISHED" or (
            key in results and (key not in missing or tags["shiftcal.result"] != results[key])
        ):
            client.delete_run(run_id)  # MLflow cannot correct a value, so the run is replaced.
        elif tags["current"] != (current := str(missing.pop(key, None) is not None).lower()):
            client.set_tag(run_id, "current", current)

    progress = Progress("run", len(missing))
    for done, run in enumerate(missing.values()):
        tags = run.tags | {"shiftcal.key": run.key, "shiftcal.result": run.result, "current": "true"}
        info = client.create_run(experiment_id, tags=tags, run_name=run.name).info
        metrics = [Metric(name, float(value), info.start_time, step) for name, value, step in run.metrics]
        client.log_batch(info.run_id, metrics, [Param(name, str(value)) for name, value in run.params.items()])
        client.set_terminated(info.run_id)
        progress(done)
    log.info("logged %d new runs to %s", len(missing), where())


def _search(client: Any, experiment_id: str) -> Iterator[Any]:
    token = None
    while True:
        page = client.search_runs([experiment_id], "tags.`shiftcal.key` != ''", page_token=token)
        yield from page
        if not (token := page.token):
            return


def runs_of(plan: Plan) -> Iterator[Run]:
    for artefact in plan.artefacts.values():
        if artefact.stage == "backbones":
            settings, training = artefact.settings, read_json(STORE / artefact.id / "training.json")
            params = settings["recipe"] | {name: settings[name] for name in ("objective", "seed", "image_size")}
            params |= {f"objective.{name}": value for name, value in settings["settings"].items()}
            params["source"] = "+".join(domain for domain, _ in settings["roles"]["train"])
            name = artefact.id.partition("/")[2].rpartition("-")[0]
            run = Run(name, {"kind": "backbone", "artefact": artefact.id}, params)
            run.metrics += [
                (n, v, point["epoch"]) for point in training["curves"] for n, v in point.items() if n != "epoch"
            ]
            run.metrics += [(name, value, 0) for name, value in training["diagnostics"].items()]
            yield run

    for index, row in enumerate(plan.product.settings["rows"]):
        result = plan.artefacts[plan.product.inputs[str(index)]]
        fit = plan.artefacts[result.inputs.get("fit", result.id)]  # A target with no labels has no scores.
        params = row | {f"settings.{name}": value for name, value in fit.settings["settings"].items()}
        tags = {"kind": "fit", "artefact": result.id, "fit": fit.id, "backbone": fit.settings["backbone"]}
        run = Run(f"{row['label']}: {row['source']} → {row['target']}"[:250], tags, params)
        run.metrics += [(name, value, 0) for name, value in read_json(STORE / fit.id / "diagnostics.json").items()]
        for group, scored in ({} if result is fit else read_json(STORE / result.id / "scores.json")).items():
            for metric, score in scored["metrics"].items():
                name, draws = f"{group}_{metric}", score["draws"]
                run.metrics += [(name, sum(draws) / len(draws), 0), (f"{name}_full", score["full"], 0)]
                run.metrics += [(f"{name}_draws", value, step) for step, value in enumerate(draws)]
        yield run


def _marker(plan: Plan) -> Path:
    return STATE / "tracked" / plan.name


def _state(plan: Plan) -> str:
    manifest = read_manifest(plan.product.id)
    address = os.environ.get("MLFLOW_TRACKING_URI", "").rpartition("@")[2]
    return digest([address, plan.product.id, manifest and content(manifest), len(plan.artefacts)])
