package timely_test

import (
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

func TestAnImmediateFailureReachesProcessesThatAreStillJoining(t *testing.T) {
	var listeners []net.Listener
	var hosts []string
	for range 3 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer l.Close()
		listeners, hosts = append(listeners, l), append(hosts, l.Addr().String())
	}
	for round := 0; round < 40 && !t.Failed(); round++ {
		var processes sync.WaitGroup
		for process, l := range listeners {
			processes.Go(func() {
				g := timely.NewGraph()
				timely.Generate(g, "doomed", func(v *timely.Vertex, _ *timely.Output[int]) error {
					if v.Worker() == round%len(hosts) {
						return errors.New("no luck")
					}
					return nil
				})
				cluster := exchange.Cluster{Hosts: hosts, Process: process, Listener: l, JoinTimeout: 20 * time.Second}
				if err := timely.Run(t.Context(), g, timely.Config{Workers: 1, Cluster: cluster}); err == nil || !strings.Contains(err.Error(), "no luck") {
					t.Errorf("round %d, process %d: got %v", round, process, err)
				}
			})
		}
		processes.Wait()
	}
}
