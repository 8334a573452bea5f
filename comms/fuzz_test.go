package comms

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
)

// parseInPieces returns a transcript of the operations in input, which the parser receives in pieces of pieceSize bytes.
func parseInPieces(t *testing.T, input []byte, pieceSize int) (transcript []byte) {
	var p parser
	for piece := range slices.Chunk(input, pieceSize) {
		for len(piece) > 0 {
			op, argument, rest, err := p.next(piece)
			switch {
			case err != nil:
				return fmt.Append(transcript, err)
			case len(rest) >= len(piece):
				t.Fatalf("the parser consumed nothing of %q", piece)
			case len(p.partialLine) > maxControlLine || p.payloadLeft < 0 || p.payloadLeft > maxPublishSize:
				t.Fatalf("the parser holds %d bytes of a line, and expects %d of a payload", len(p.partialLine), p.payloadLeft)
			case op == opPayload:
				transcript = append(transcript, argument...)
			case op != opNone:
				transcript = fmt.Appendf(transcript, "<%s %q>", operationNames[op], argument)
			}
			piece = rest
		}
	}
	return transcript
}

// FuzzParser checks that the parser's results do not depend on how its input is split, and that any payload survives a PUB.
func FuzzParser(f *testing.F) {
	for _, seed := range []string{
		"CONNECT {\"auth_token\":\"t\"}\r\nPING\r\nPUB f 5\r\nhello\r\n",
		"INFO {}\r\nPONG\r\n-ERR 'Duplicate Link'\r\n",
		"pub\tf  reply 4\nPUB \r\nPUB g 0\r\n\r\n",
		"PUB f 2\r\nabc\r\n", "PUB f 1048577\r\n", "PUB f 9999999999\r\n", "PUB f -1\r\n", "PUB\r\n", "\r\r\n",
		"PING " + string(make([]byte, maxControlLine)) + "\r\n",
	} {
		f.Add([]byte(seed), uint8(0))
		f.Add([]byte(seed), uint8(6))
	}
	f.Fuzz(func(t *testing.T, input []byte, size uint8) {
		pieceSize := int(size) + 1
		if whole, split := parseInPieces(t, input, len(input)+1), parseInPieces(t, input, pieceSize); !bytes.Equal(whole, split) {
			t.Errorf("the whole input gives %q, but pieces of %d bytes give %q", whole, pieceSize, split)
		}
		payload := input[:min(len(input), maxPublishSize)]
		actual := parseInPieces(t, fmt.Appendf(nil, "PUB f %d\r\n%s\r\nPING\r\n", len(payload), payload), pieceSize)
		if expected := fmt.Appendf(nil, `<PUB "f %d">%s<PING "">`, len(payload), payload); !bytes.Equal(actual, expected) {
			t.Errorf("a PUB gives %q, expected %q", actual, expected)
		}
	})
}
