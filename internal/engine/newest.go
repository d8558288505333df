package engine

// Newest has a worker tell the newest epoch that an input or source of any process is
// known to have reached. Tell must not block, and is not called if the attempt ends first.
func (j *Job) Newest(tell func(epoch uint64)) {
	j.current.Load().workers[0].post(func(w *worker) { tell(w.host.Newest) })
}
