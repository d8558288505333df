//go:build unix

package launch

import (
	"net"
	"os"
	"os/exec"
	"syscall"
)

// bequeath passes files on to cmd and returns their descriptors there.
func bequeath(cmd *exec.Cmd, files ...*os.File) ([]uintptr, error) {
	cmd.ExtraFiles = files
	cmd.SysProcAttr = dieWithParent()
	descriptors := make([]uintptr, len(files))
	for i := range files {
		descriptors[i] = uintptr(3 + i)
	}
	return descriptors, nil
}

// inherit opens a bequeathed descriptor, and keeps it from going further.
func inherit(descriptor uintptr) *os.File {
	syscall.CloseOnExec(int(descriptor))
	return os.NewFile(descriptor, "inherited")
}

// handOver returns the file from which a child's takeOver makes its listener.
func handOver(l *net.TCPListener) (*os.File, error) { return l.File() }

func takeOver(file *os.File, _ string) (net.Listener, error) { return net.FileListener(file) }
