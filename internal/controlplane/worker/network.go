package worker

import (
	"log/slog"
	"slices"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
)

// Connect opens a worker's control connection. onDisconnect is called if it breaks.
func Connect(bootstrap protocol.BootstrapConfig, onDisconnect func(error)) (*comms.Conn, error) {
	if bootstrap.ExternalServer.URL != "" {
		return comms.DialExternal(bootstrap.ExternalServer, bootstrap.Credentials, onDisconnect)
	}
	return comms.Dial(bootstrap.Coordinator, bootstrap.Credentials, onDisconnect)
}

// peerLinks is a worker's data transport. The zero value is for a worker without peers.
type peerLinks struct {
	transport comms.Transport
	address   string
	direct    *comms.Direct
	close     func()
}

// openPeerLinks starts listening for the peers' frames. conn is the control connection.
func openPeerLinks(bootstrap protocol.BootstrapConfig, conn *comms.Conn, logger *slog.Logger) (peerLinks, error) {
	if bootstrap.Scope == protocol.SingleWorker {
		return peerLinks{}, nil
	}
	if bootstrap.ExternalServer.URL != "" {
		relay, err := comms.DialRelay(bootstrap.ExternalServer, bootstrap.Credentials, bootstrap.Attempt, bootstrap.Index)
		if err != nil {
			return peerLinks{}, err
		}
		return peerLinks{transport: relay, close: relay.Close}, nil
	}
	listen, advertised, err := selectAddresses(bootstrap, conn.LocalHost())
	if err != nil {
		return peerLinks{}, err
	}
	listenDirect := comms.ListenDirect
	if bootstrap.LoopbackTLS {
		listenDirect = comms.ListenDirectTLS
	}
	direct, err := listenDirect(listen, bootstrap.Credentials, logger)
	if err != nil {
		return peerLinks{}, err
	}
	return peerLinks{direct, direct.AddressOn(advertised...), direct, direct.Close}, nil
}

// selectAddresses returns the address to listen on, and the addresses that peers should try,
// in order. controlHost, the local address of the control connection, comes first if possible.
func selectAddresses(bootstrap protocol.BootstrapConfig, controlHost string) (listen string, advertised []string, err error) {
	switch {
	case bootstrap.Scope == protocol.OneHost:
		return comms.Loopback, []string{comms.Loopback}, nil
	case len(bootstrap.Networks) > 0:
		listen, err = sys.FindAddress(bootstrap.Networks)
		return listen, []string{listen}, err
	}
	advertised, err = sys.ListAddresses()
	if i := slices.Index(advertised, controlHost); i > 0 {
		advertised = slices.Insert(slices.Delete(advertised, i, i+1), 0, controlHost)
	}
	return comms.AllInterfaces, advertised, err
}

// setPeerAddresses passes the peers' addresses to the transport. A peer on the coordinator's host cannot
// know which of its addresses are reachable, so the one that conn is connected to is tried first.
func (l peerLinks) setPeerAddresses(addresses []string, conn *comms.Conn) {
	if l.direct == nil {
		return
	}
	for i, address := range addresses {
		addresses[i] = comms.PreferHost(address, conn.RemoteHost())
	}
	l.direct.SetPeers(addresses)
}
