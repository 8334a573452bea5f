// Command gen generates the assembly for the package named by -pkg. It is a separate module, so that twister2 does
// not depend on avo.
package main

import (
	"flag"
	"log"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// generators maps the name of an output package to the function that emits its kernels. The file that has the
// function registers it in init.
var generators = map[string]func(){}

func main() {
	ConstraintExpr("amd64")
	flag.Parse()
	name := flag.Lookup("pkg").Value.String()
	emitKernels, ok := generators[name]
	if !ok {
		log.Fatalf("there is no assembly for package %q", name)
	}
	emitKernels()
	Generate()
}

func memoryAt(base reg.Register, offset int) Mem { return Mem{Base: base, Disp: offset} }

func loadParam(name string) reg.Register { return Load(Param(name), GP64()) }

// emitLoop emits a do-while loop: it runs body, subtracts step from counter, and repeats while counter is
// positive.
func emitLoop(label string, counter reg.Register, step uint8, body func()) {
	Label(label)
	body()
	SUBQ(U8(step), counter)
	JG(LabelRef(label))
}
