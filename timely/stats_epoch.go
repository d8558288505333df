package timely

// endEpoch needs d.mu. It returns the epoch that it ended.
func (d *desk) endEpoch() uint64 {
	d.clock.Ended(d.epoch, d.records)
	d.epoch, d.records = d.epoch+1, 0
	return d.epoch - 1
}
