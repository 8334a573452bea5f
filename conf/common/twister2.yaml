# Settings for every exec type. Each commented line shows a default.
# An exec type's directory overrides this one; the environment
# (TWISTER2_CHECKPOINT_EVERY) and flags (--set checkpoint.every=5m) override both.

## Number of workers. auto is one per host.
# workers: auto

## Threads per worker. auto divides a host's allocated cores among its workers.
# threads: auto

## Memory budget per worker for the engine's buffers and tables; the excess spills to disk.
## auto divides a quarter of a host's memory among its workers.
# memory: auto

## Seed of the tasks' random number generators.
# seed: 0

## Profiles that each worker records: cpu, heap or cpu,heap.
# profile: ""

## Directory for spill files. Empty is $TMPDIR.
# scratch.dir: ""

## Checkpoint directory, shared by all workers. Empty is the run directory.
# checkpoint.dir: ""

## Checkpoint interval: a duration, 0 for every iteration, or off. auto keeps the overhead under 2%.
# checkpoint.every: auto

## History storage: file, timeline (the file and a Timeline server) or none.
# history.service: file

## The Timeline server and its token file. Without a file, the token is $TWISTER2_HISTORY_TOKEN.
# history.url: ""
# history.token-file: ""

## Allows an http:// URL for a remote host, which sends the token unencrypted.
# history.plain-http: false

## The network between hosts: interfaces or subnets, such as ib0, en* or 10.1.0.0/16.
## Each host uses the first that it has. auto is the interface that routes to the coordinator.
# network.interface: auto

## Makes workers that are all on one host use TLS between them, as they always do between hosts.
# network.loopback-tls: false

## An external NATS server that carries all traffic, and its optional credentials and TLS files.
# nats.url: ""
# nats.credentials: ""
# nats.ca: ""
# nats.cert: ""
# nats.key: ""

## For standalone: the nodes file, a replacement for ~/.ssh/config,
## and the names of environment variables forwarded to remote workers.
# nodes: ""
# ssh.config: ""
# ssh.env: ""

## Timeouts for worker startup and for a worker's heartbeat.
# failure.join-timeout: 1m
# failure.lease: 8s

## Timeouts for a cancelled task to return, and for a preempted loop to reach a checkpoint.
# failure.grace: 2s
# failure.preemption-grace: 1m

## A run ends after this many consecutive failed, lost or preempted attempts without a new checkpoint.
# failure.max-failed: 1
# failure.max-lost: 5
# failure.max-preempted: 100
