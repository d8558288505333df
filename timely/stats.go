package timely

import "github.com/gyre/gyre/worker"

// Stats describes a whole computation at one moment, by stage, worker and process.
// See [worker.Stats] for its fields.
type Stats = worker.Stats

// Stats gathers statistics from every worker of every process. They are always
// kept, and any process may ask. It waits 100 ms for a worker that is stuck in a
// callback and a second for a silent process, and then reports them as such. After
// the end it returns the last figures.
func (c *Computation) Stats() Stats { return c.job.Stats() }
