// Package exchange says how records move between workers: a [Partition] picks
// the worker for each record, a [Key] hashes keys alike in every process, a
// [Codec] carries records over the network, and a [Cluster] names the processes.
//
// Hashes, codecs and orders are derived from the record's type, with nothing to
// write or register.
package exchange
