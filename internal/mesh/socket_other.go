//go:build !linux

package mesh

import "net"

func newDriver(conn net.Conn) (driver, error) { return newPortableDriver(conn), nil }

func yieldCore() {}
