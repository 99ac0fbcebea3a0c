# Settings for `--cluster slurm`. Copy this to ~/.config/dask/, or name it in DASK_CONFIG.
# Every line is optional. dask-jobqueue documents further keys under jobqueue.slurm.
jobqueue:
  slurm:
    name: tdadask
    # queue: compute        # the partition, if not the default one
    # account: my-project
    # interface: ib0        # the network that the scheduler and the workers share
    cores: 4                # each job is one worker with this many threads
    memory: 8GB
    walltime: "01:00:00"
    # Workers retire a little before the wall time, and new jobs replace them.
    worker-extra-args: [--lifetime, 55m, --lifetime-stagger, 4m]
    job-script-prologue: [export OPENBLAS_NUM_THREADS=1]

distributed:
  adaptive:
    maximum: 16             # jobs at a time

tdadask:
  worker-timeout: 2 hours   # how long to wait in the queue without any worker
