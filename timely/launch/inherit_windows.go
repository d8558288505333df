package launch

import (
	"context"
	"net"
	"os"
	"os/exec"
	"syscall"
)

// bequeath passes files on to cmd and returns their handles there, 0 for nil.
func bequeath(cmd *exec.Cmd, files ...*os.File) ([]uintptr, error) {
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	handles := make([]uintptr, len(files))
	for i, f := range files {
		if f == nil {
			continue
		}
		h := syscall.Handle(f.Fd())
		if err := syscall.SetHandleInformation(h, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT); err != nil {
			return nil, err
		}
		cmd.SysProcAttr.AdditionalInheritedHandles = append(cmd.SysProcAttr.AdditionalInheritedHandles, h)
		handles[i] = uintptr(h)
	}
	return handles, nil
}

// inherit opens a bequeathed handle, and keeps it from going further.
func inherit(handle uintptr) *os.File {
	if handle == 0 {
		return nil
	}
	syscall.CloseOnExec(syscall.Handle(handle))
	return os.NewFile(handle, "inherited")
}

// handOver frees the port for the child to bind, since a socket in Go's poller
// cannot be inherited here.
func handOver(l *net.TCPListener) (*os.File, error) {
	_ = l.Close() // closed already, for a replacement
	return nil, nil
}

func takeOver(_ *os.File, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}
