package comms

import (
	"bytes"
	"strings"
)

// The limits of the listener. Both are nats-server's defaults.
const (
	maxControlLine = 4096
	maxPublishSize = 1 << 20
)

// frameSubject is the subject of the PUB operations that carry frames on a direct link.
const frameSubject = "f"

// A protocolError is the reason for closing a connection, as sent in -ERR.
type protocolError string

func (e protocolError) Error() string { return string(e) }

func (e protocolError) formatLine() []byte { return []byte("-ERR '" + string(e) + "'\r\n") }

// These have the text that nats-server sends, which nats.go recognizes.
const (
	errUnknownOperation protocolError = "Unknown Protocol Operation"
	errControlLine      protocolError = "maximum control line exceeded"
	errPayloadSize      protocolError = "Maximum Payload Violation"
	errAuthorization    protocolError = "Authorization Violation"
	errHandshakeTimeout protocolError = "Authentication Timeout"
)

// An operation is an element of the NATS client protocol.
type operation int

const (
	opNone    operation = iota // The input did not complete an element.
	opInfo                     // The argument is JSON.
	opConnect                  // The argument is JSON.
	opPing
	opPong
	opError   // The argument is the quoted reason.
	opPublish // The control line of a PUB.
	opPayload // The argument is the next part of the payload of a PUB to frameSubject.
)

// A parser splits one direction of a connection into operations. It accepts its input in pieces of any size,
// and retains at most one control line.
type parser struct {
	partialLine    []byte
	payloadLeft    int    // the bytes of the current PUB's payload that have not been parsed
	terminatorLeft string // the unparsed part of the CRLF that follows the payload
	isFrame        bool   // the current PUB's subject is frameSubject
}

// next parses the start of data, which must not be empty, and returns the rest. argument is valid until the next call.
func (p *parser) next(data []byte) (op operation, argument, rest []byte, err error) {
	switch {
	case p.payloadLeft > 0:
		n := min(p.payloadLeft, len(data))
		if p.payloadLeft -= n; !p.isFrame { // As on a server, a message without a subscriber is discarded.
			return opNone, nil, data[n:], nil
		}
		return opPayload, data[:n], data[n:], nil
	case p.terminatorLeft != "":
		n := min(len(p.terminatorLeft), len(data))
		if string(data[:n]) != p.terminatorLeft[:n] {
			return opNone, nil, nil, errUnknownOperation
		}
		p.terminatorLeft = p.terminatorLeft[n:]
		return opNone, nil, data[n:], nil
	}
	line, rest, isComplete := bytes.Cut(data, []byte("\n"))
	if len(p.partialLine)+len(line) > maxControlLine {
		return opNone, nil, nil, errControlLine
	}
	if !isComplete || len(p.partialLine) > 0 {
		line = append(p.partialLine, line...)
		if p.partialLine = line; !isComplete {
			return opNone, nil, nil, nil
		}
		p.partialLine = line[:0]
	}
	op, argument, err = p.parseLine(bytes.TrimSuffix(line, []byte("\r")))
	return op, argument, rest, err
}

var operationNames = [...]string{opInfo: "INFO", opConnect: "CONNECT", opPing: "PING", opPong: "PONG", opError: "-ERR", opPublish: "PUB"}

func (p *parser) parseLine(line []byte) (op operation, argument []byte, err error) {
	name, argument := cutField(line)
	for op = opPublish; op > opNone; op-- {
		if expected := operationNames[op]; len(name) == len(expected) && strings.EqualFold(string(name), expected) {
			break
		}
	}
	switch op {
	case opNone:
		err = errUnknownOperation
	case opPublish:
		err = p.startPublish(argument)
	default:
	}
	return op, argument, err
}

// startPublish parses the arguments of a PUB: the subject, an optional reply subject, and the payload's size.
func (p *parser) startPublish(arguments []byte) error {
	const maxDigits = 9
	subject, arguments := cutField(arguments)
	digits, arguments := cutField(arguments)
	if len(arguments) > 0 {
		digits, arguments = cutField(arguments)
	}
	if len(digits) == 0 || len(digits) > maxDigits || len(arguments) > 0 {
		return errUnknownOperation
	}
	size := 0
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return errUnknownOperation
		}
		size = 10*size + int(digit-'0')
	}
	if size > maxPublishSize {
		return errPayloadSize
	}
	p.payloadLeft, p.terminatorLeft, p.isFrame = size, "\r\n", string(subject) == frameSubject
	return nil
}

// cutField splits text around its first run of spaces and tabs.
func cutField(text []byte) (field, rest []byte) {
	isSpace := func(i int) bool { return text[i] == ' ' || text[i] == '\t' }
	end := 0
	for end < len(text) && !isSpace(end) {
		end++
	}
	start := end
	for start < len(text) && isSpace(start) {
		start++
	}
	return text[:end], text[start:]
}
