// Package progress has the times of Naiad's model (Murray et al., SOSP 2013), by which
// the engine decides what work is complete.
//
// Every record bears a [Time]: an epoch, and a counter for each loop that it is in.
// A [TimeMap] keeps a vertex's values in order of time.
package progress
