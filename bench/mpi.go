package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

// An mpiComparison is a job and its counterpart on Open MPI. Two threads are compared with two ranks on
// shared memory, and two workers with two ranks on TCP.
type mpiComparison struct {
	name, job    string
	seconds      func(*jobResult) float64
	peer         peer
	checkResults func(*jobResult, *peerReport) error
}

// compareThreads returns the comparison on one worker with two threads.
func (r *runner) compareThreads(c mpiComparison, target ...float64) workload {
	return r.compareOnTransport(c, "sm", "shared memory", twoThreads, target)
}

// compareWorkers returns the comparison on two workers with one thread each, without and then with TLS.
func (r *runner) compareWorkers(c mpiComparison, target ...float64) workload {
	return r.compareOnTransport(c, "tcp", "TCP", withAndWithoutTLS, target)
}

// compareOnTransport returns the comparison with the given Open MPI byte transfer layer.
func (r *runner) compareOnTransport(c mpiComparison, btl, transportName string, layouts []layout, target []float64) workload {
	c.peer.name, c.peer.env = c.peer.name+" on "+transportName, []string{"PEERS_BTL=" + btl}
	return workload{c.name, target, layouts, r.expandArgs(c.job), c.seconds, []peer{c.peer}, c.checkResults}
}

const mpiFromC = "MPI from C"

// newCollectiveComparison times op on size bytes from each task, as a whole execution or on a communicator.
func newCollectiveComparison(op string, size int, isInTask bool) mpiComparison {
	const totalBytes, maxIterations = 800 << 20, 20_000
	name := fmt.Sprintf("%s of %s", op, humanize.IBytes(uint64(size)))
	c := mpiComparison{
		name: name + ", whole execution", seconds: medianOpTime, checkResults: checkVerified,
		job:  fmt.Sprintf("collectives --op %s --bytes %d --iterations %d", op, size, min(totalBytes/size, maxIterations)),
		peer: peer{name: mpiFromC, args: "mpi_c " + op, seconds: steadyTime(fmt.Sprintf("us_per_op_%dB", size), 1e-6)},
	}
	if isInTask {
		c.name, c.job = name+", in a task", c.job+" --in-task"
	}
	if op == "partition" {
		c.peer.args = "mpi_c alltoall"
	}
	return c
}

func newHeatComparison(side, stepCount int) mpiComparison {
	return mpiComparison{
		fmt.Sprintf("heat, n = %d, per step", side), fmt.Sprintf("./examples/heat --n %d --steps %d", side, stepCount),
		func(r *jobResult) float64 { return computeTime(r) / float64(stepCount) },
		peer{name: mpiFromC, args: fmt.Sprintf("mpi_c heat %d %d", side, stepCount), seconds: peerIterationTime},
		func(result *jobResult, reference *peerReport) error {
			return checkClose("the mean", result.Result.Mean, reference.Checksum.Mean, 1e-9)
		},
	}
}

// checkSolution compares the results of two conjugate-gradient solvers, whose summation orders differ.
func checkSolution(result *jobResult, reference *peerReport) error {
	return errors.Join(checkClose("the sum", result.Result.Sum, reference.Checksum.Sum, 1e-6),
		checkClose("the number of iterations", float64(result.Result.Iterations), float64(reference.Checksum.Iterations), 0.01))
}

// newMETGWorkload compares the shortest efficient task with the figure that Task Bench has published for MPI, on other hardware.
func (r *runner) newMETGWorkload(layouts []layout, targetMicroseconds float64, isInTask bool) workload {
	const publishedMicroseconds = 4.6
	name, job := "shortest efficient task (METG), whole execution", "./bench/metg"
	if isInTask {
		name, job = "shortest efficient task (METG), in a task", job+" --in-task"
	}
	return workload{
		name: name, target: []float64{publishedMicroseconds / targetMicroseconds}, layouts: layouts,
		job: r.expandArgs(job), seconds: func(r *jobResult) float64 { return r.Result.METG * 1e-6 },
		peers: []peer{{name: "MPI, as published", seconds: func(*peerReport) float64 { return publishedMicroseconds * 1e-6 }}},
	}
}

// listMPIWorkloads returns the workloads whose peer is MPI from C, or a library on it.
func (r *runner) listMPIWorkloads() []workload {
	const kib, mib = 1 << 10, 1 << 20
	onEdge := func(op string, size int) mpiComparison { return newCollectiveComparison(op, size, false) }
	inTask := func(op string, size int) mpiComparison { return newCollectiveComparison(op, size, true) }
	compareBoth := func(c mpiComparison, target ...float64) []workload {
		return []workload{r.compareThreads(c, target...), r.compareWorkers(c, target...)}
	}
	return slices.Concat(
		[]workload{
			r.compareWorkers(onEdge("allreduce", 8), 0.7),
			r.compareThreads(inTask("allreduce", 8), 0.5),
			r.compareWorkers(inTask("allreduce", 8), 0.9),
			r.compareWorkers(inTask("allreduce", 8*kib), 0.9),
			r.compareThreads(onEdge("allreduce", 8*mib)),
			r.compareWorkers(onEdge("allreduce", 8*mib), 1, 0.5),
			r.compareThreads(inTask("allreduce", 8*mib), 2),
			r.compareWorkers(inTask("allreduce", 8*mib)),
		},
		compareBoth(onEdge("allgather", 8*mib), 1),
		compareBoth(inTask("allgather", 8*mib)),
		compareBoth(onEdge("partition", 8*mib), 1),
		compareBoth(inTask("partition", 8*mib)),
		[]workload{
			r.compareWorkers(onEdge("partition", 256*kib), 0.9),
			r.compareWorkers(inTask("partition", 256*kib)),
			r.newMETGWorkload(twoThreads, 5, false),
			r.newMETGWorkload(withAndWithoutTLS, 20, false),
			r.newMETGWorkload(twoThreads, 5, true),
			r.newMETGWorkload(withAndWithoutTLS, 20, true),
		},
		compareBoth(mpiComparison{"cg, n = 200, per iteration", "./examples/cg --n 200", timePerIteration,
			peer{name: mpiFromC, args: "mpi_c cg 200", seconds: peerIterationTime}, checkSolution}, 0.9),
		compareBoth(newHeatComparison(128, 20_000), 0.9),
		compareBoth(newHeatComparison(4000, 48), 2),
		compareBoth(mpiComparison{"poisson, n = 100, per iteration", "./examples/poisson --n 100 --iterations 100", timePerIteration,
			peer{name: "PETSc", args: "petsc cg", seconds: peerIterationTime}, checkSolution}, 1.5),
	)
}
