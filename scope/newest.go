package scope

// Newest returns the newest epoch that a source or input, on any worker, is known
// to have reached. A source that ends its epochs by the clock should also end any
// that is older, or the others could go no faster than its clock.
func (v *Vertex) Newest() uint64 { return v.impl().Host.Newest }

// WakeOnNewer has the OnWake callback run when [Vertex.Newest] next rises.
func (v *Vertex) WakeOnNewer() { v.impl().WakeOnNewer() }
