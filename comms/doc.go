// Package comms transfers bytes between the processes of a run. It is the only library package that imports NATS.
//
// A [Server] is an embedded NATS server that accepts one run's processes, and a [Conn] is a client connection.
// A [Transport] carries frames between workers: [Direct] to a NATS protocol listener in each worker, or [Relay] through an
// [ExternalServer]. A [Mesh] builds reliable, flow-controlled links on a Transport, and [Butterfly] schedules
// the messages of a collective.
//
// Jobs do not use this package; the executor and the control plane do.
package comms
