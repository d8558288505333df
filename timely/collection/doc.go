// Package collection keeps answers current as their input changes, in the manner
// of differential dataflow.
//
// A [Collection] is a multiset of (key, value) records that changes from epoch to
// epoch. Write an algorithm once, with operators such as [Join], [Reduce] and
// [Iterate]; feed it insertions and deletions through an [Input]; and read each
// epoch's changes with [Watch], or look records up in a [View]. The work of an
// epoch follows the size of what changed.
//
// Keys and values are plain comparable data: numbers, strings, times, and arrays
// and structs of them. Functions given to operators must be deterministic, since a
// record is retracted by computing it again. They may be called on records that
// cancel out.
//
// A collection is indexed by key at most once, however many joins and loops use it.
// All state belongs to the engine, compacts itself, and is saved in checkpoints.
// Epochs pass through collections one at a time, which is what lets earlier ones
// collapse into a single history.
package collection
