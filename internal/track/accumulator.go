package track

// Accumulator merges the batches of one process's workers before they cross the
// network. It withholds them while they only give up rights that another worker
// of the process still has, since no frontier could move. The zero value is empty.
type Accumulator struct {
	pending Batch
	held    []tally // by stage: the rights of this process's workers
}

// Hold records rights that every process knows of from the start.
func (a *Accumulator) Hold(p Pointstamp, count int64) {
	for len(a.held) <= p.Location.Stage() {
		a.held = append(a.held, tally{})
	}
	a.held[p.Location.Stage()].add(p.Time, count)
}

// Add takes one worker's whole batch. It returns what must be sent to the other
// processes now, if anything, valid until the next call.
func (a *Accumulator) Add(updates []Update) []Update {
	for _, u := range updates {
		a.pending.Add(u.Pointstamp, u.Delta)
		if !u.Location.IsInbox() {
			a.Hold(u.Pointstamp, u.Delta)
		}
	}
	net := a.pending.Updates()
	for _, u := range net {
		if u.Delta < 0 && (u.Location.IsInbox() || a.held[u.Location.Stage()].of(u.Time) == 0) {
			a.pending.Clear()
			return net
		}
	}
	return nil
}
