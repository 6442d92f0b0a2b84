"""Choose the engine whose records a run reads, and makes."""

from dataclasses import replace

from cotdyn.config.experiment import Experiment
from cotdyn.config.imported import Imported
from cotdyn.config.options import Options
from cotdyn.engines import FOR_GPUS, REFERENCE, EngineId
from cotdyn.plumbing import machine, say
from cotdyn.records import Manifest


def choose_engine(
    experiment: Experiment, options: Options, previous: Manifest | None, computing: bool
) -> EngineId:
    """Return this machine's engine, or else the one that made the records.

    The earlier engine is kept where this machine cannot stand in for it. The run then only reads.
    """
    fast = options.fast
    if fast is None:
        fast = previous is not None and previous.engine.fast
    here = _engine_here(experiment, options, fast)
    if here.kind.served:
        return _served(here, previous)
    if previous is None:
        return here

    earlier = replace(previous.engine, fast=fast)
    only_reads = not computing or not here.is_installed
    if only_reads and options.engine in (None, earlier.name):
        return earlier
    if earlier.on_gpu and not machine.has_cuda() and not options.engine:
        return earlier
    if computing and earlier.key() != here.key() and not isinstance(experiment, Imported):
        say(
            f"Earlier records were made by {earlier}. "
            f"They are kept, but this run, on {here}, makes its own."
        )
    return here


def _engine_here(experiment: Experiment, options: Options, fast: bool) -> EngineId:
    suits_gpu_engine = experiment.gpu or (machine.has_cuda() and machine.version(FOR_GPUS))
    default = FOR_GPUS if suits_gpu_engine else REFERENCE
    device = "cuda" if experiment.gpu or machine.has_cuda() else "cpu"
    return EngineId.here(options.engine or experiment.engine or default, device, fast)


def _served(here: EngineId, previous: Manifest | None) -> EngineId:
    """A server's key needs nothing of this machine.

    The device and the versions matter only to a local judge, which may have run elsewhere.
    """
    if previous and not here.versions[REFERENCE]:
        return replace(previous.engine, name=here.name)
    return replace(here, device="cuda" if machine.has_cuda() else "cpu")
