// Package engine runs a logical graph: it expands each stage into one vertex a worker,
// schedules the vertices, shares progress between workers and processes, and cuts
// checkpoints. Package timely starts a [Job] for each computation. The settings and
// reports that users see are in package worker, imported here as api.
package engine
