"""The execution context, through which every workflow downloads, connects to Ray, computes features and trains."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.execution.cluster import check_ray_address, check_shared_paths, connect
from orchestrator.execution.downloads import fetch_downloads
from orchestrator.execution.features import compute_features
from orchestrator.execution.resources import Hardware, Slot, find_hardware
from orchestrator.planning.downloads import Downloads
from orchestrator.planning.requirements import CellRequirements, ResourceRequest
from trials.experiment.workspace import Workspace
from trials.features.pending import Pending
from trials.networks import hub
from trials.plugins.plugin import Plugin

if TYPE_CHECKING:
    from orchestrator.execution.training import TrialSource


@dataclass(frozen=True)
class Job:
    """What a workflow needs from the cluster."""

    plugins: list[Plugin]
    actor_resources: ResourceRequest  # of one actor of a pool
    trial_resources: Iterable[ResourceRequest] = ()
    shared_paths: Iterable[Path | str] = ()  # which every node must see, besides the downloads


@dataclass(frozen=True)
class Session:
    """A connection to a cluster that has passed the checks for a job."""

    job: Job
    hardware: Hardware

    @property
    def actor_slot(self) -> Slot:
        return self.hardware.get_slot(self.job.actor_resources)

    def compute_features(self, pending: Pending) -> Counter[str]:
        """Compute the `pending` cache entries, and return how many each actor computed."""
        return compute_features(pending, self.hardware, self.actor_slot, self.job.plugins)

    def run_trials(
        self, source: "TrialSource", workspace: Workspace, requirements: Mapping[str, CellRequirements]
    ) -> None:
        """Run the trials of `source`, and repeat those that ran out of GPU memory or got a broken GPU."""
        from orchestrator.execution.training import run_trials  # it imports Ray, which `connect` must do first

        run_trials(source, workspace, requirements, self.hardware, self.job.plugins)


class ExecutionContext:
    """A job with its downloads, ready to connect to Ray.

    The constructor fetches the downloads, so that an invalid network name stops the job before any other work.
    """

    def __init__(
        self, job: Job, downloads: Downloads, directories: list[Path], record_in: list[Path] | None = None
    ) -> None:
        """Fetch `downloads` at the commits of `directories`, and record those in `record_in`, by default the same."""
        check_ray_address()
        record_in = directories if record_in is None else record_in
        self.job = job
        downloaded_paths = fetch_downloads(downloads, directories, record_in)
        self.shared_paths = [
            *(directory / hub.LOCK_FILE for directory in record_in),
            *downloaded_paths,
            *job.shared_paths,
        ]

    @contextmanager
    def connect(self) -> Iterator[Session]:
        """Connect to Ray. Raise if a GPU does not work, a request fits no node, or a node cannot see a shared path."""
        requests = {self.job.actor_resources, *self.job.trial_resources}
        with connect():
            hardware = find_hardware(requests, self.job.plugins)
            for request in requests:
                hardware.get_slot(request)
            check_shared_paths(self.shared_paths)
            yield Session(self.job, hardware)
