// Package kernel selects the instruction set of the numerical kernels. Its subdirectory gen generates all of the
// project's vector assembly for amd64, and its subpackages hold the kernels that several packages share.
//
// GODEBUG=cpu.avx512f=off or GODEBUG=cpu.avx2=off disables an instruction set for a whole process.
package kernel

import (
	"fmt"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// An InstructionSet identifies one implementation of a kernel.
type InstructionSet int32

// The instruction sets, slowest first. Each includes those before it.
const (
	Portable InstructionSet = iota
	AVX2                    // with FMA
	AVX512                  // F, DQ and VL
)

func (s InstructionSet) String() string { return [...]string{"portable", "AVX2", "AVX-512"}[s] }

// IsSupported reports whether this CPU can run s.
func (s InstructionSet) IsSupported() bool { return s <= fastest }

var fastest = detectFastest()

func detectFastest() InstructionSet {
	switch x86 := &cpu.X86; {
	case !x86.HasAVX2 || !x86.HasFMA:
		return Portable
	case !x86.HasAVX512F || !x86.HasAVX512DQ || !x86.HasAVX512VL:
		return AVX2
	default:
		return AVX512
	}
}

// Supported returns the instruction sets that this CPU can run, slowest first.
func Supported() []InstructionSet { return []InstructionSet{Portable, AVX2, AVX512}[:fastest+1] }

// active is changed only by tests, through Force.
var active atomic.Int32

func init() { active.Store(int32(fastest)) }

// Active returns the instruction set that kernels must use: the fastest supported one, unless a test has called Force.
func Active() InstructionSet { return InstructionSet(active.Load()) }

// Force makes s the result of Active in this process until restore is called. It is for tests, which must not run in
// parallel with others that call it. It panics if s is not supported.
func Force(s InstructionSet) (restore func()) {
	if !s.IsSupported() {
		panic(fmt.Sprintf("kernel: this CPU does not support %v", s))
	}
	previous := active.Swap(int32(s))
	return func() { active.Store(previous) }
}
