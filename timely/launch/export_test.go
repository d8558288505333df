package launch

// RestartAlways replaces processes although there are no checkpoints.
func (f *Flags) RestartAlways() { f.restart = true }
