package comms

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"sync"
)

// A sealed message consists of the sender's random ID, a nonce that holds the message's sequence number for that
// sender and subject, and the AES-GCM ciphertext. Each pair of sender and subject has its own key.
const (
	senderIDSize = 16
	nonceSize    = 12
	sealOverhead = senderIDSize + nonceSize + 16
)

// A sealer encrypts and authenticates one connection's messages with keys derived from the run's credentials.
type sealer struct {
	credentials Credentials
	prefix      string // of the run's subjects
	sender      [senderIDSize]byte
	outbound    sync.Map // subject to *sealedStream
}

// A sealedStream is the state of one sender's messages to one subject.
type sealedStream struct {
	mu           sync.Mutex
	cipher       cipher.AEAD
	nextSequence uint64
	buf          []byte
}

func newSealer(credentials Credentials, prefix string) *sealer {
	s := &sealer{credentials: credentials, prefix: prefix}
	rand.Read(s.sender[:])
	return s
}

func (s *sealer) newCipher(sender []byte, subject string) cipher.AEAD {
	block, _ := aes.NewCipher(s.credentials.deriveKey("seal "+subject, sender)) // The key has a valid length.
	gcm, _ := cipher.NewGCM(block)                                              // AES has the block size that GCM requires.
	return gcm
}

// publish seals the concatenation of parts, and sends it as one message.
// If probe is set, it waits for a subscriber before the first message to a subject.
func (s *sealer) publish(c *Conn, subject string, probe bool, parts ...[]byte) error {
	entry, ok := s.outbound.Load(subject)
	if !ok {
		entry, _ = s.outbound.LoadOrStore(subject, &sealedStream{cipher: s.newCipher(s.sender[:], subject)})
	}
	stream := entry.(*sealedStream)
	stream.mu.Lock()
	defer stream.mu.Unlock()
	if probe && stream.nextSequence == 0 {
		if err := c.probe(s.prefix + subject); err != nil {
			return err
		}
	}
	var nonce [nonceSize]byte
	binary.LittleEndian.PutUint64(nonce[:], stream.nextSequence)
	stream.nextSequence++
	buf := append(append(stream.buf[:0], s.sender[:]...), nonce[:]...)
	for _, part := range parts {
		buf = append(buf, part...)
	}
	const start = senderIDSize + nonceSize
	stream.buf = stream.cipher.Seal(buf[:start], buf[senderIDSize:start], buf[start:], nil)
	return c.nats.Publish(s.prefix+subject, stream.buf)
}

// newDecryptingHandler returns a handler that passes each sender's messages to handle exactly once and in order.
// It drops forged, replayed and out-of-order messages.
func (s *sealer) newDecryptingHandler(subject string, handle func([]byte)) func(message []byte) {
	streams := make(map[[senderIDSize]byte]*sealedStream)
	return func(message []byte) {
		if len(message) < sealOverhead {
			return
		}
		sender, nonce, sealed := [senderIDSize]byte(message), message[senderIDSize:][:nonceSize], message[senderIDSize+nonceSize:]
		stream := streams[sender]
		if stream == nil {
			stream = &sealedStream{cipher: s.newCipher(sender[:], subject)}
		}
		if binary.LittleEndian.Uint64(nonce) != stream.nextSequence {
			return
		}
		if data, err := stream.cipher.Open(sealed[:0], nonce, sealed, nil); err == nil {
			streams[sender] = stream
			stream.nextSequence++
			handle(data)
		}
	}
}
