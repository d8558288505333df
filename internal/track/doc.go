// Package track decides when a time is complete, following Naiad (Murray et al.,
// SOSP 2013). It has no goroutine, clock or I/O.
//
// Every undelivered record and every right to send is a [Pointstamp]: a time at a
// [Location] of the logical graph. Workers count pointstamps in a [Batch] and share
// the counts. Each feeds them to its own [Tracker], which derives the [Frontier] of
// each stage. A view may lag the truth but never leads it, so long as each worker's
// batches are applied whole and in order.
package track
