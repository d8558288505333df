//go:build unix && !linux

package launch

import "syscall"

// dieWithParent has nothing to add to the pipe that a child watches.
func dieWithParent() *syscall.SysProcAttr { return nil }
