package track

// A short near part makes the tests' tallies spill.
func init() { nearLimit = 16 }
