package comms_test

import (
	"fmt"
	"log/slog"
	"math/bits"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/twister2go/twister2/comms"
)

func TestMain(m *testing.M) {
	if config := os.Getenv(benchmarkPeerVariable); config != "" {
		runBenchmarkPeer(config)
		return
	}
	goleak.VerifyTestMain(m)
}

// tlsHost is a name, and so is treated as another host's, although it keeps the tests on loopback.
const tlsHost = "localhost"

var discardLogger = slog.New(slog.DiscardHandler)

func TestButterflyDeliversEachContributionOnce(t *testing.T) {
	for _, workers := range []int{1, 2, 3, 5, 6, 7, 11, 64, 100} {
		type pair struct{ from, to int }
		contributions, rounds := make([][]int, workers), make([][]comms.Round, workers)
		sent, inFlight := make([]bool, workers), map[pair][]int{}
		for w := range workers {
			contributions[w], rounds[w] = []int{w}, comms.Butterfly(w, workers)
			if len(rounds[w]) > bits.Len(uint(workers-1)) {
				t.Errorf("worker %d of %d has %d rounds", w, workers, len(rounds[w]))
			}
		}
		for turn := range 20 * workers {
			w := turn % workers
			if len(rounds[w]) == 0 {
				continue
			}
			round := rounds[w][0]
			for _, to := range round.To {
				if !sent[w] {
					inFlight[pair{w, to}] = slices.Clone(contributions[w])
				}
			}
			received, ok := inFlight[pair{round.From, w}]
			if sent[w] = !ok; ok {
				delete(inFlight, pair{round.From, w})
				contributions[w], rounds[w] = append(contributions[w], received...), rounds[w][1:]
			}
		}
		for w, k := range contributions {
			if slices.Sort(k); len(k) != workers || len(slices.Compact(k)) != workers || len(inFlight) > 0 {
				t.Fatalf("worker %d of %d has contributions %v, with %d messages undelivered", w, workers, k, len(inFlight))
			}
		}
	}
}

func TestServerAcceptsOnlyTheRunsCredentials(t *testing.T) {
	credentials := comms.NewCredentials()
	server, err := comms.Listen("127.0.0.1", credentials, discardLogger)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if !strings.HasPrefix(server.Address(), "127.0.0.1:") {
		t.Errorf("the server listens on %s", server.Address())
	}
	for _, other := range []comms.Credentials{{}, comms.NewCredentials()} {
		if conn, err := comms.Dial(server.Address(), other, func(error) {}); err == nil {
			conn.Close()
			t.Error("a client with other credentials was accepted")
		}
	}
	if text := fmt.Sprintf("%v %+v", credentials, credentials); strings.Contains(text, credentials.Token) {
		t.Error("formatted credentials contain the token")
	}
}

func ExampleButterfly() {
	for worker := range 3 {
		fmt.Printf("%+v\n", comms.Butterfly(worker, 3))
	}
	// Output:
	// [{To:[1] From:1} {To:[2] From:2}]
	// [{To:[0] From:0} {To:[] From:2}]
	// [{To:[0 1] From:0}]
}
