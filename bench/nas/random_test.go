package main

import (
	"math/big"
	"testing"
)

func TestRandomGeneratorMatchesExactArithmetic(t *testing.T) {
	for _, skipCount := range []int{0, 1, 2, 1000, 1<<40 + 7} {
		generator := newRandomGenerator(skipCount)
		for i := 1; i <= 3; i++ {
			modulus := big.NewInt(randomModulus)
			state := new(big.Int).Exp(big.NewInt(randomMultiplier), big.NewInt(int64(skipCount+i)), modulus)
			state.Mul(state, big.NewInt(randomSeed)).Mod(state, modulus)
			if actual, expected := generator.nextFloat(), float64(state.Int64())/randomModulus; actual != expected {
				t.Errorf("value %d after skipping %d is %v, expected %v", i, skipCount, actual, expected)
			}
		}
	}
}
