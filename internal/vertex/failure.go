package vertex

// A Failure is a panic that stands for a callback's error, and is no bug.
type Failure struct{ Err error }

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }
