package timely

// count needs d.mu. It notes records that join the open epoch.
func (d *desk) count(records int) {
	if d.records == 0 {
		d.clock.Begun(d.epoch)
	}
	d.records += uint64(records)
}

// endEpoch needs d.mu. It returns the epoch that it ended.
func (d *desk) endEpoch() uint64 {
	d.clock.Ended(d.epoch, d.records)
	d.epoch, d.records = d.epoch+1, 0
	return d.epoch - 1
}
