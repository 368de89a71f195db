// Package porttest gives the servers that tests start a port that nothing else can take.
package porttest

import (
	"errors"
	"os"
	"syscall"
)

// Reserve returns a loopback port that stays reserved until this process ends.
//
// A port that was merely found free can go to another listener before its server starts, or while a test
// has that server down. So a socket stays bound to it and never listens. The kernel then picks the port
// for nobody else, refuses connections while no server listens, and lets one with SO_REUSEADDR bind it.
func Reserve() (int, error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	errBind := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	errReuse := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	address, errName := syscall.Getsockname(socket)
	if err := errors.Join(errBind, errReuse, errName); err != nil {
		return 0, errors.Join(err, syscall.Close(socket))
	}
	return address.(*syscall.SockaddrInet4).Port, nil
}
