package shape

import "unsafe"

// View returns a variable as one of another type, which must have the same layout.
func View[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }
