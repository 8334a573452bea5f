package config_test

import (
	"fmt"

	"github.com/twister2go/twister2/config"
)

func ExampleSettings_Set() {
	s := config.Defaults()
	fmt.Println(s.Set("memory", "256MiB"), s.Memory)
	fmt.Println(s.Set("checkpoint.evry", "5m"))
	// Output:
	// <nil> 268435456
	// unknown configuration key "checkpoint.evry"; did you mean checkpoint.every?
}
