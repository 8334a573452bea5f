package kernel

import "github.com/twister2go/twister2/internal/kernel"

// supportedBackends returns the backends that this CPU supports, slowest first.
func supportedBackends() []*Backend {
	var masks [2 * maxStripWidth]int64
	for i := range maxStripWidth {
		masks[i] = -1
	}
	all := []*Backend{{}}
	if kernel.AVX2.IsSupported() {
		all = append(all, &Backend{
			lanes: 4, masks: &masks,
			dots:     [...]func(z, w, x *float64, rows, columns int, tail *int64){dots1AVX2, dots2AVX2},
			strips:   [...]strip{{16, strip1AVX2}, {8, strip4AVX2}},
			logistic: logisticAVX2, hinge: hingeAVX2, softmax: softmaxAVX2,
		})
	}
	if kernel.AVX512.IsSupported() {
		all = append(all, &Backend{
			lanes: 8, masks: &masks,
			dots:     [...]func(z, w, x *float64, rows, columns int, tail *int64){dots1AVX512, dots2AVX512},
			strips:   [...]strip{{32, strip1AVX512}, {32, strip4AVX512}},
			logistic: logisticAVX512, hinge: hingeAVX512, softmax: softmaxAVX512,
		})
	}
	return all
}
