package executor_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// runOnTasks calls body once in each of taskCount communicating tasks.
func runOnTasks(ctx context.Context, w *executor.Worker, taskCount int, body func(comm *taskgraph.Communicator) error) (dataset.Partitioned[int], error) {
	return executor.Make(ctx, w, taskCount, func(t *taskgraph.Task) (int, error) { return t.Index(), body(t.Communicator()) })
}

// foldAsTree is the serial form of the reduction tree.
func foldAsTree[T any](values []T, op func(a, b T) T) T {
	if len(values) == 1 {
		return values[0]
	}
	half := 1 << (bits.Len(uint(len(values)-1)) - 1)
	return op(foldAsTree(values[:half], op), foldAsTree(values[half:], op))
}

// A randomProgram runs random operations in one task, and compares each result with a serial evaluation. Every input
// is a function of the seed, the step and a task index, so each task can compute the inputs of all others.
type randomProgram[T any] struct {
	comm      *taskgraph.Communicator
	tasks     []int      // the task index of each rank
	shared    *rand.Rand // the same sequence in all tasks
	stepSeed  uint64
	maxLength int
	newValue  func(r *rand.Rand) T
	op        func(a, b T) T
	err       error
}

// makeValues returns what rank from contributes for rank to. With a negative length, the length is random.
func (p *randomProgram[T]) makeValues(from, to, length int) []T {
	r := rand.New(rand.NewPCG(p.stepSeed, uint64(p.tasks[from]<<20+to)))
	if length < 0 {
		length = r.IntN(p.maxLength + 1)
	}
	values := make([]T, length)
	for i := range values {
		values[i] = p.newValue(r)
	}
	return values
}

// listByRank returns get of each rank.
func listByRank[V any](size int, get func(rank int) V) []V {
	list := make([]V, size)
	for rank := range list {
		list[rank] = get(rank)
	}
	return list
}

func (p *randomProgram[T]) expect(operation string, actual, expected any) {
	a, e := reflect.ValueOf(actual), reflect.ValueOf(expected)
	bothEmpty := a.Kind() == reflect.Slice && a.Len() == 0 && e.Len() == 0
	if p.err == nil && !bothEmpty && !reflect.DeepEqual(actual, expected) {
		p.err = fmt.Errorf("%s of rank %d among tasks %v returned %.200s, expected %.200s",
			operation, p.comm.Rank(), p.tasks, fmt.Sprint(actual), fmt.Sprint(expected))
	}
}

// makeBuffer returns a destination that is nil, too short or long enough.
func (p *randomProgram[T]) makeBuffer() []T {
	return [][]T{nil, make([]T, 1), make([]T, p.maxLength*len(p.tasks))}[p.stepSeed%3]
}

func (p *randomProgram[T]) run(stepCount int) error {
	operations := []func(rank, size, root int){p.checkValueCollectives, p.checkVectorCollectives, p.checkAllToAll, p.checkMessages}
	world, worldTasks := p.comm, p.tasks
	for range stepCount {
		p.stepSeed, p.maxLength = p.shared.Uint64(), []int{0, 3, 70, 2500}[p.shared.IntN(4)]
		root := p.shared.IntN(1<<20) % len(p.tasks)
		switch choice := p.shared.IntN(len(operations) + 2); choice {
		case len(operations):
			p.split()
		case len(operations) + 1:
			p.comm, p.tasks = world, worldTasks
			p.comm.Barrier()
		default:
			operations[choice](p.comm.Rank(), p.comm.Size(), root)
		}
	}
	return p.err
}

func (p *randomProgram[T]) split() {
	pick := func(task, modulus int) int {
		return rand.New(rand.NewPCG(p.stepSeed, uint64(task))).IntN(1<<20) % modulus
	}
	own := p.tasks[p.comm.Rank()]
	if excluded := p.comm.Split(pick(own, 2)-1, 0); (excluded == nil) != (pick(own, 2) == 0) {
		p.expect("Split with a negative color", excluded == nil, pick(own, 2) == 0)
	}
	p.comm = p.comm.Split(pick(own, 2), -pick(own, 5))
	p.tasks = slices.DeleteFunc(slices.Clone(p.tasks), func(task int) bool { return pick(task, 2) != pick(own, 2) })
	slices.SortStableFunc(p.tasks, func(a, b int) int { return cmp.Compare(pick(b, 5), pick(a, 5)) })
	p.expect("Split", p.comm.AllGather(own), p.tasks)
	p.expect("Rank", p.comm.Rank(), slices.Index(p.tasks, own))
}

func (p *randomProgram[T]) checkValueCollectives(rank, size, root int) {
	listValues := func() []T { return listByRank(size, func(from int) T { return p.makeValues(from, 0, 1)[0] }) }
	foldLeft := func(count int) (total T) {
		for i, value := range listValues()[:count] {
			if i > 0 {
				value = p.op(total, value)
			}
			total = value
		}
		return total
	}
	var rootTotal T
	var rootList []T
	if rank == root {
		rootTotal, rootList = foldAsTree(listValues(), p.op), listValues()
	}
	own := listValues()[rank]
	p.expect("AllReduce", p.comm.AllReduce(own, p.op), foldAsTree(listValues(), p.op))
	p.expect("Reduce", p.comm.Reduce(root, own, p.op), rootTotal)
	p.expect("Scan", p.comm.Scan(own, p.op), foldLeft(rank+1))
	p.expect("ExclusiveScan", p.comm.ExclusiveScan(own, p.op), foldLeft(rank))
	p.expect("Broadcast", p.comm.Broadcast(root, own), listValues()[root])
	p.expect("AllGather", p.comm.AllGather(own), listValues())
	p.expect("Gather", p.comm.Gather(root, own), rootList)
	p.expect("Scatter", p.comm.Scatter(root, rootList), own)
	p.expect("the argument", own, listValues()[rank])
}

func (p *randomProgram[T]) checkVectorCollectives(rank, size, root int) {
	parts := listByRank(size, func(from int) []T { return p.makeValues(from, 0, -1) })
	var rootParts [][]T
	if rank == root {
		rootParts = parts
	}
	p.expect("AllGatherVector", p.comm.AllGatherVector(p.makeBuffer(), parts[rank]), slices.Concat(parts...))
	p.expect("GatherVector", p.comm.GatherVector(root, p.makeBuffer(), parts[rank]), slices.Concat(rootParts...))
	p.expect("ScatterVector", p.comm.ScatterVector(root, p.makeBuffer(), rootParts), parts[rank])

	shared := append(make([]T, 0, size*p.maxLength), parts[rank]...)
	p.expect("AllGatherVector in place", p.comm.AllGatherVector(shared, shared), slices.Concat(parts...))
	values := p.makeValues(rank, 0, p.maxLength)
	p.comm.BroadcastVector(root, values)
	p.expect("BroadcastVector", values, p.makeValues(root, 0, p.maxLength))
}

func (p *randomProgram[T]) checkAllToAll(rank, size, _ int) {
	parts := listByRank(size, func(to int) []T { return p.makeValues(rank, to, -1) })
	for _, dst := range [][][]T{nil, listByRank(size, func(int) []T { return p.makeBuffer() }), parts} {
		for from, received := range p.comm.AllToAll(dst, parts) {
			p.expect("AllToAll", received, p.makeValues(from, rank, -1))
		}
	}
}

func (p *randomProgram[T]) checkMessages(rank, size, shift int) {
	next, previous := (rank+shift)%size, (rank+size-shift)%size
	values := p.makeValues(rank, 0, p.maxLength)
	p.comm.SendRecv(next, values, previous, values, 7)
	p.expect("SendRecv", values, p.makeValues(previous, 0, p.maxLength))

	// Tag 2 is received first, the two messages of tag 1 keep their order, and tag 3 is posted in advance.
	early := make([]T, p.maxLength)
	request := p.comm.StartRecv(previous, 3, early)
	for i, tag := range []int{1, 1, 2} {
		p.comm.Send(next, tag, p.makeValues(rank, i, -1))
	}
	p.comm.StartSend(next, 3, p.makeValues(rank, 3, p.maxLength)).Wait()
	p.expect("RecvAll", p.comm.RecvAll(previous, 2, p.makeBuffer()), p.makeValues(previous, 2, -1))
	p.expect("RecvAll", p.comm.RecvAll[T](previous, 1, nil), p.makeValues(previous, 0, -1))
	values = make([]T, len(p.makeValues(previous, 1, -1)))
	p.comm.Recv(previous, 1, values)
	p.expect("Recv", values, p.makeValues(previous, 1, -1))
	request.Wait()
	request.Wait()
	p.expect("StartRecv", early, p.makeValues(previous, 3, p.maxLength))

	p.comm.StartSendRecv(taskgraph.NoRank, values, taskgraph.NoRank, early, 0).Wait()
	p.expect("StartSendRecv with NoRank", early, p.makeValues(previous, 3, p.maxLength))
}

// newRoundingFloat returns values whose sum depends on the order of addition.
func newRoundingFloat(r *rand.Rand) float64 { return math.Ldexp(r.NormFloat64(), r.IntN(40)) }

// A labelled is a value that must be encoded, and that refers to other memory.
type labelled struct {
	Label string
	Path  []int16
}

var communicatorLayouts = []struct{ workers, threads int }{{1, 1}, {1, 3}, {2, 1}, {3, 2}, {7, 1}}

func checkRandomPrograms[T any](t *testing.T, newValue func(*rand.Rand) T, op func(a, b T) T) {
	for seed, layout := range communicatorLayouts {
		harness := testHarness{workers: layout.workers, threads: layout.threads, memory: 1 << 20, scratch: t.TempDir()}
		harness.runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
			for i, taskCount := range []int{1, 2, 5, 5, 17} { // The second execution with 5 tasks reuses the state of the first.
				_, err := runOnTasks(ctx, w, taskCount, func(comm *taskgraph.Communicator) error {
					p := randomProgram[T]{
						comm: comm, tasks: listByRank(taskCount, func(rank int) int { return rank }),
						shared: rand.New(rand.NewPCG(uint64(seed), uint64(i))), newValue: newValue, op: op,
					}
					return p.run(10)
				})
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestCommunicatorsMatchASerialEvaluator(t *testing.T) {
	t.Run("numbers", func(t *testing.T) { checkRandomPrograms(t, newRoundingFloat, executor.Add[float64]) })
	t.Run("encoded values", func(t *testing.T) {
		checkRandomPrograms(t,
			func(r *rand.Rand) labelled { return labelled{"abcdefgh"[r.IntN(8):], []int16{int16(r.IntN(100))}} },
			func(a, b labelled) labelled { // It is neither associative nor commutative, so it reveals the tree.
				a.Path[0]++
				return labelled{"(" + a.Label + " " + b.Label + ")", append(a.Path, b.Path...)}
			})
	})
}

func TestVectorReductionsMatchASerialEvaluator(t *testing.T) {
	makeVector := func(task, length int) []float64 {
		r := rand.New(rand.NewPCG(uint64(task), uint64(length)))
		return listByRank(length, func(int) float64 { return newRoundingFloat(r) })
	}
	const taskCount = 6
	for _, length := range []int{0, 1, 6, 7, 1000, 5001, 16384, 150_001} {
		vectors := listByRank(taskCount, func(task int) []float64 { return makeVector(task, length) })
		sum := foldAsTree(vectors, func(a, b []float64) []float64 {
			return listByRank(length, func(i int) float64 { return a[i] + b[i] })
		})
		check := func(comm *taskgraph.Communicator) error {
			values := slices.Clone(vectors[comm.Rank()])
			if comm.AllReduceVector(values, taskgraph.Sum); !slices.Equal(values, sum) {
				return fmt.Errorf("AllReduceVector of length %d differs from the serial sum", length)
			}
			for _, root := range []int{0, 3, 5} {
				expected := vectors[comm.Rank()]
				if copy(values, expected); comm.Rank() == root {
					expected = sum
				}
				if comm.ReduceVector(root, values, taskgraph.Sum); !slices.Equal(values, expected) {
					return fmt.Errorf("ReduceVector of length %d with root %d left wrong values", length, root)
				}
			}
			return nil
		}
		for _, layout := range communicatorLayouts {
			harness := testHarness{workers: layout.workers, threads: layout.threads}
			harness.runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
				_, err := runOnTasks(ctx, w, taskCount, check)
				return err
			})
		}
	}
}

// Long batches are received in a second pass, and short ones with the counts.
func TestAllGatherMixesLongAndShortBatches(t *testing.T) {
	lengths := []int{40_000, 0, 3, 4096, 70_001, 4095, 9000, 1, 33_000}
	parts := listByRank(len(lengths), func(task int) []int { return listByRank(lengths[task], func(i int) int { return task<<20 + i }) })
	for _, layout := range communicatorLayouts {
		harness := testHarness{workers: layout.workers, threads: layout.threads}
		harness.runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
			edge, b := taskgraph.AllGather[int]("parts"), taskgraph.NewBuilder("g")
			b.AddSource("write", len(parts), func(_ context.Context, t *taskgraph.Task) error {
				edge.Writer(t).WriteAll(parts[t.Index()])
				return nil
			}).To(edge)
			b.AddSink("read", len(parts), func(_ context.Context, t *taskgraph.Task) error {
				comm, expected, broadcast := t.Communicator(), slices.Concat(parts...), make([]int, lengths[4])
				if comm.Rank() == 4 {
					copy(broadcast, parts[4])
				}
				comm.BroadcastVector(4, broadcast)
				reversed := comm.Split(0, -comm.Rank())
				if !slices.Equal(edge.All(t), expected) || !slices.Equal(broadcast, parts[4]) ||
					!slices.Equal(reversed.AllGatherVector(nil, parts[reversed.Rank()]), expected) {
					return errors.New("a result differs from the concatenated parts")
				}
				return nil
			}).From(edge)
			_, err := executor.Run(ctx, w, b)
			return err
		})
	}
}

func TestCommunicatorAndEdgeReduceToTheSameBits(t *testing.T) {
	(&testHarness{workers: 3}).runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
		values, err := executor.Make(ctx, w, 37, func(t *taskgraph.Task) (float64, error) { return newRoundingFloat(t.Rand()), nil })
		if err != nil {
			return err
		}
		byEdge, err := executor.MapReduce(ctx, w, values, func(_ *taskgraph.Task, v float64) (float64, error) { return v, nil }, executor.Add)
		if err != nil {
			return err
		}
		byCommunicator, err := executor.Communicate(ctx, w, values, func(comm *taskgraph.Communicator, v *float64) (float64, error) {
			return comm.AllReduce(*v, executor.Add) + float64(comm.Rank()), nil
		})
		if err == nil && byEdge != byCommunicator {
			err = fmt.Errorf("the edge gives %v, and the communicator %v", byEdge, byCommunicator)
		}
		return err
	})
}

func TestUnreceivedMessagesSpillInOrder(t *testing.T) {
	const messageCount = 30_000
	lengthOf := func(i int) int { return []int{1, 0, 9, 3}[i%4] + 2000*min(1, i%1000/999) }
	for _, workers := range []int{1, 2} {
		harness := testHarness{workers: workers, threads: 1, memory: 256 << 10, scratch: t.TempDir()}
		outcome := harness.runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
			_, err := runOnTasks(ctx, w, 2, func(comm *taskgraph.Communicator) error {
				for i := range messageCount {
					comm.Send(1-comm.Rank(), 0, slices.Repeat([]int{i}, lengthOf(i)))
				}
				for i := range messageCount {
					if values := comm.RecvAll[int](1-comm.Rank(), 0, nil); !slices.Equal(values, slices.Repeat([]int{i}, lengthOf(i))) {
						return fmt.Errorf("message %d holds %v", i, values)
					}
				}
				return nil
			})
			return err
		})
		if outcome.Counters["bytes.spilled"] == 0 {
			t.Errorf("%d workers spilled nothing", workers)
		}
	}
}

func TestUpdateWithReadsASecondDataSet(t *testing.T) {
	(&testHarness{workers: 3}).runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
		makeMultiples := func(count, factor int) dataset.Partitioned[int] {
			data, _ := executor.Make(ctx, w, count, func(t *taskgraph.Task) (int, error) { return factor * t.Index(), nil })
			return data
		}
		x, y := makeMultiples(5, 1), makeMultiples(5, 100)
		addScaled := func(_ *taskgraph.Task, y *int, x int) error {
			*y += 2 * x
			return nil
		}
		for range 3 {
			if err := executor.UpdateWith(ctx, w, y, x, addScaled); err != nil {
				return err
			}
		}
		if parts, err := executor.AllGather(ctx, w, y); err != nil || !slices.Equal(parts, []int{0, 106, 212, 318, 424}) {
			return fmt.Errorf("y is %v: %w", parts, err)
		}
		for _, invalid := range []dataset.Partitioned[int]{y, makeMultiples(4, 1), {}} {
			if executor.UpdateWith(ctx, w, y, invalid, addScaled) == nil {
				return fmt.Errorf("UpdateWith accepted a second DataSet of %d partitions", invalid.Partitions())
			}
		}
		return nil
	})
}
