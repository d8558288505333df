// Package shared lets the vertices of a stage share a resource.
package shared

import (
	"sync"

	"github.com/gyre/gyre/timely"
)

// A Value is made once for all the vertices of a stage in this process, and
// again if the computation restarts.
type Value[T interface{ Close() }] struct {
	mu    sync.Mutex
	users int
	value T
}

// Get is for a vertex's factory. The value is closed with the last vertex.
func (s *Value[T]) Get(v *timely.Vertex, open func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users++; s.users == 1 {
		s.value = open()
	}
	v.OnClose(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.users--; s.users == 0 {
			s.value.Close()
		}
	})
	return s.value
}
