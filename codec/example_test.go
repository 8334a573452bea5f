package codec_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/twister2go/twister2/codec"
)

func ExampleFor() {
	type reading struct {
		Station string
		degrees []int8
	}
	c, err := codec.For[reading]()
	if err != nil {
		log.Fatal(err)
	}
	encoded := c.Append(nil, &reading{"Oslo", []int8{3, -1}})
	fmt.Printf("%q\n", encoded)
	fmt.Println(c.Decode(encoded))
	// Output:
	// "\x04Oslo\x03\x03\xff"
	// {Oslo [3 -1]} <nil>
}

func ExampleKeyFor() {
	type day struct {
		Station string
		Offset  int
	}
	keys, err := codec.KeyFor[day]()
	if err != nil {
		log.Fatal(err)
	}
	var first, second []byte
	fmt.Println(bytes.Compare(keys.Encode(&first, &day{"Oslo", -1}), keys.Encode(&second, &day{"Oslo", 1})))
	// Output: -1
}
