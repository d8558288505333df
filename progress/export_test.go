package progress

// A short head makes the tests' maps spill into their tails.
func init() { headLimit = 16 }
