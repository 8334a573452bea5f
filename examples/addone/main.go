// Addone is the example of REEF's Vortex: a pool adds one to each of 1,000 numbers.
//
//	twister2 submit standalone --workers 2 ./examples/addone
package main

import (
	"context"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/pool"
)

var addOne = pool.NewFunc("addone", func(_ context.Context, i int) (int, error) { return i + 1, nil })

var job = twister2.Job{Name: "addone", Funcs: []pool.Function{addOne}, Master: master}

func main() { twister2.Main(job) }

func master(ctx context.Context, p *pool.Pool) error {
	var futures []*pool.Future[int]
	for i := range 1000 {
		futures = append(futures, addOne.Submit(ctx, p, i))
	}
	sum := 0
	for _, future := range futures {
		n, err := future.Get(ctx)
		if err != nil {
			return err
		}
		sum += n
	}
	p.SetResult(map[string]int{"sum": sum})
	return nil
}
