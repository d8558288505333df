package launch

import "syscall"

// dieWithParent covers even a stopped child, which cannot see its pipe close.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
