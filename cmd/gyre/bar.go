package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/gyre/gyre/timely/connect/textfile"
)

// A bar shows how much of the input has been read. The zero bar shows nothing.
type bar struct {
	gauge atomic.Pointer[gauge]
	stop  func()
}

// A gauge returns the bytes read, and their total or -1. Any goroutine may call it.
type gauge func() (read, total int64)

func (b *bar) follow(g gauge) { b.gauge.Store(&g) }

// show draws the bar, if w is a terminal and the job lasts long enough to need one.
func (b *bar) show(w io.Writer, name string) {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return
	}
	hide, began := make(chan struct{}), time.Now()
	var drawing sync.WaitGroup
	b.stop = sync.OnceFunc(func() {
		close(hide)
		drawing.Wait()
	})
	drawing.Go(func() {
		select {
		case <-hide:
		case <-time.After(300 * time.Millisecond):
			b.draw(w, name, began, hide)
		}
	})
}

func (b *bar) draw(w io.Writer, name string, began time.Time, hide <-chan struct{}) {
	screen := mpb.New(mpb.WithOutput(w), mpb.WithWidth(40))
	defer screen.Wait()
	line := screen.AddBar(0, mpb.PrependDecorators(decor.Name(name)), mpb.AppendDecorators(decor.Any(func(s decor.Statistics) string {
		doing := "computing"
		if s.Current < s.Total || s.Total <= 0 {
			doing = fmt.Sprintf("read % .1f", decor.SizeB1000(s.Current))
		}
		return fmt.Sprintf("%s, %v", doing, time.Since(began).Round(time.Second))
	})))
	defer line.Abort(true)
	for tick := time.Tick(100 * time.Millisecond); ; {
		if g := b.gauge.Load(); g != nil {
			read, total := (*g)()
			line.SetTotal(max(total, 0), false)
			line.SetCurrent(read)
		}
		select {
		case <-hide:
			return
		case <-tick:
		}
	}
}

// hide clears the bar for good.
func (b *bar) hide() {
	if b.stop != nil {
		b.stop()
	}
}

// scaled estimates all processes' progress from this one's, whose share may be
// short of the mean by a split.
func scaled(read, total int64, processes int) (int64, int64) {
	if read *= int64(processes); total >= 0 && read+int64(processes)*textfile.DefaultSplitSize >= total {
		return total, total
	}
	return read, total
}
