// Package worker has the settings of a computation's workers, and what they report.
//
// Programs start computations with package timely, which names this package's [Config],
// [Checkpoints], [Shape], [RecoveryStatus] and [Stats]. Tests come here for a [Simulation].
package worker
