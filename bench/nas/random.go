package main

const (
	randomSeed       = 314159265
	randomMultiplier = 1220703125 // 5^13
	randomModulus    = 1 << 46
)

// A randomGenerator is the linear congruential generator of the benchmarks: x[k+1] = 5^13 x[k] mod 2^46. The modulus
// divides 2^64, so overflow does not affect a product's remainder.
type randomGenerator struct{ state uint64 }

// newRandomGenerator returns a generator that starts from the seed of all three kernels, and has already produced
// skipCount values. It takes O(log skipCount) time.
func newRandomGenerator(skipCount int) *randomGenerator {
	state := uint64(randomSeed)
	for power := uint64(randomMultiplier); skipCount > 0; skipCount, power = skipCount/2, power*power {
		if skipCount%2 == 1 {
			state *= power
		}
	}
	return &randomGenerator{state % randomModulus}
}

// nextFloat returns the next value, which is in (0, 1).
func (g *randomGenerator) nextFloat() float64 {
	g.state = g.state * randomMultiplier % randomModulus
	return float64(int64(g.state)) / randomModulus
}
