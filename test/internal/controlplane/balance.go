package controlplane

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
)

// place gives each server its addresses, and returns the port of each group's Service.
func place(ctx context.Context, groups ...[]Server) (services []int, err error) {
	ports, err := reservePorts(2 * len(slices.Concat(groups...)))
	if err != nil {
		return nil, err
	}
	for i, group := range groups {
		services = append(services, ports[0])
		var addresses []string
		for j := range group {
			group[j].Address, group[j].Metrics, ports = loopback(ports[0]), loopback(ports[1]), ports[2:]
			addresses = append(addresses, group[j].Address)
		}
		if len(group) > 1 {
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
			if err != nil {
				return nil, err
			}
			services[i] = listener.Addr().(*net.TCPAddr).Port
			go balance(listener, addresses)
		}
	}
	return services, nil
}

// balance plays a Service: each connection goes to any replica that takes it.
func balance(listener net.Listener, addresses []string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			for _, i := range rand.Perm(len(addresses)) {
				if replica, err := new(net.Dialer).DialContext(context.Background(), "tcp", addresses[i]); err == nil {
					go func() {
						_, _ = io.Copy(replica, client) // either end may go at any time
						_ = replica.Close()
					}()
					_, _ = io.Copy(client, replica)
					return
				}
			}
		}()
	}
}
