package comms

import (
	"crypto/rand"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Values for the host parameter of Listen.
const (
	Loopback      = "127.0.0.1"
	AllInterfaces = "0.0.0.0" // all interfaces, including IPv6
)

// An address lists the endpoints at which one server may be reachable. Its text
// form is "HOST:PORT" on loopback, and otherwise "HOST:PORT,HOST:PORT...#NAME".
type address struct {
	endpoints []string // "HOST:PORT", in order of preference
	// name is set if the server uses TLS. It is part of the server's authentication token, because hosts
	// may have the same private IP address, so an endpoint may lead to another server of the same run.
	name string
}

func parseAddress(text string) address {
	endpoints, name, _ := strings.Cut(text, "#")
	return address{strings.Split(endpoints, ","), name}
}

func (a address) String() string {
	return strings.TrimSuffix(strings.Join(a.endpoints, ",")+"#"+a.name, "#")
}

// formatAddress returns the address of a server that listens on the port of listenAddress.
func formatAddress(hosts []string, listenAddress net.Addr, name string) string {
	a := address{name: name}
	for _, host := range hosts {
		a.endpoints = append(a.endpoints, net.JoinHostPort(host, strconv.Itoa(listenAddress.(*net.TCPAddr).Port)))
	}
	return a.String()
}

// newServerName returns a value for address.name: random, or empty for a server without TLS.
func newServerName(usesTLS bool) string {
	if !usesTLS {
		return ""
	}
	return rand.Text()[:8]
}

// PreferHost returns serverAddress with the endpoint on host first, if it has one.
func PreferHost(serverAddress, host string) string {
	a := parseAddress(serverAddress)
	if i := slices.IndexFunc(a.endpoints, func(endpoint string) bool { return hostOf(endpoint) == host }); i > 0 {
		a.endpoints[0], a.endpoints[i] = a.endpoints[i], a.endpoints[0]
	}
	return a.String()
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}

func hostOf(endpoint string) string {
	host, _, _ := net.SplitHostPort(endpoint)
	return host
}
