// Package taskgraph builds the graphs that an executor.Worker runs.
//
// A graph's vertices are functions, each run as a number of tasks. Edges carry values between the tasks of different
// vertices. Receptors pass DataSets into the graph, and Collectors create DataSets from it. All three are typed values that
// the functions capture, and that each vertex declares with To, From, WithReceptors and WithCollectors.
//
// A vertex may also leave its parallelism to Auto or a manager, declare CPUs, memory and preferred hosts, choose a scheduler
// from package placement, and have DataSources and DataSinks outside the run.
//
// Several vertices may write to one edge. Their tasks are then numbered consecutively as its senders, in the order in which
// the vertices were added. Several vertices may read one edge, and each gets all that it would get alone. A reader gets
// values ordered by sender, and then in the order written, wherever the tasks run. A task may read its edges in any order,
// or stop early, but it can iterate over each only once.
//
// The tasks of one vertex can also run collectives and exchange messages while they run; see Communicator.
//
// In a graph from NewStreamBuilder, readers get values in arrival order instead, and use Select to read several edges.
//
// Reading and writing return no errors. If the execution fails, the call unwinds the task like a panic, so a loop over an
// edge ends only when it has seen every value.
package taskgraph
