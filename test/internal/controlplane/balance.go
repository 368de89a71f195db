package controlplane

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
)

// balance plays the webhook's Service: each connection goes to any replica that takes it.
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
