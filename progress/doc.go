// Package progress decides when a time is complete, following Naiad (Murray
// et al., SOSP 2013).
//
// Every undelivered record and every right to send is a [Pointstamp]: a [Time]
// at a [Location] of the logical graph. Workers count pointstamps in a [Batch]
// and share the counts. Each feeds them to its own [Tracker], which derives the
// [Frontier] of each stage. A view may lag the truth but never leads it, so long
// as each worker's batches are applied whole and in order.
//
// The package is pure: it has no goroutine, clock or I/O. Programs need only
// [Time], [At], [TimeMap] and the constants. The rest is for the engine, and may change.
package progress
