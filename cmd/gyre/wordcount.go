package main

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/internal/shared"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/textfile"
	"github.com/gyre/gyre/timely/graph/graphio"
)

func init() {
	commands = append(commands, func(in *invocation) *cobra.Command {
		return in.job(&cobra.Command{
			Use: "wordcount FILE...", Short: "Count words: runs of Unicode letters, lower-cased",
			Args: func(_ *cobra.Command, args []string) error {
				if len(args) == 0 {
					return errors.New("wordcount needs a FILE, or - for standard input")
				}
				return nil
			},
		}, job{inputs: func(args []string) []string { return args }, run: wordcount})
	})
}

type wordCount = timely.Pair[graphio.Name, int64]

func wordcount(ctx context.Context, s *session, paths []string) error {
	g := timely.NewGraph()
	var open shared.Value[*texts]
	stage := scope.NewStage(g.Root(), "read words")
	tiny, short, long := scope.AddOutput[uint64](stage), scope.AddOutput[shortWord](stage), scope.AddOutput[graphio.Name](stage)
	stage.Build(func(v *timely.Vertex) {
		if v.Stateless(); v.Now().Epoch > 0 {
			return
		}
		files := open.Get(v, func() *texts { return newTexts(v.Context(), s, paths) })
		words := &wordSplitter{tiny: tiny.Open(v), short: short.Open(v), long: long.Open(v)}
		v.NotifyAt(v.Now())
		v.OnNotify(func(timely.Time) error { return files.each(v.LocalWorkers(), words.split) })
	})
	counts := timely.Map(timely.Count(short.Stream()), func(p timely.Pair[shortWord, int64]) wordCount {
		return wordCount{Key: p.Key.name(), Value: p.Value}
	}).Concat(timely.Map(timely.Count(tiny.Stream()), func(p timely.Pair[uint64, int64]) wordCount {
		return wordCount{Key: shortWord{A: p.Key}.name(), Value: p.Value}
	}))
	emit(s, counts.Concat(timely.Count(long.Stream())), pairRows[graphio.Name](appendInt[int64]))
	return s.compute(ctx, g, nil)
}

// texts is one process's pass over files, each open only while it is being read.
type texts struct {
	files []text
	read  atomic.Int64
}

type text struct {
	open   func() (*textfile.Scan, error)
	close  func()
	passed atomic.Int64 // workers that are done with it
}

func newTexts(ctx context.Context, s *session, paths []string) *texts {
	t, cluster := &texts{files: make([]text, len(paths))}, s.config.Cluster
	var size int64
	for i, given := range paths {
		path, name := s.copies.path(given)
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
		f := &t.files[i]
		f.close = func() {}
		f.open = sync.OnceValues(func() (*textfile.Scan, error) {
			file, err := textfile.Open(ctx, path, textfile.Options{Name: name, OnePass: true})
			if err != nil {
				return nil, err
			}
			// Small files have one split, which goes to each process in turn.
			scan := file.Scan(ctx, textfile.Share{Part: (cluster.Process + i) % cluster.Processes(), Parts: cluster.Processes()})
			f.close = sync.OnceFunc(func() {
				scan.Close()
				_ = file.Close() // it was only read
			})
			return scan, nil
		})
	}
	s.bar.follow(func() (read, total int64) {
		if read = t.read.Load() * int64(cluster.Processes()); read > size {
			return read, -1 // compressed, or a pipe
		}
		return read, size
	})
	return t
}

// each is called by each of the process's workers, and gives it some of the blocks.
func (t *texts) each(workers int, use func(textfile.Block) error) error {
	for i := range t.files {
		f := &t.files[i]
		scan, err := f.open()
		if err != nil {
			return err
		}
		for reader := scan.Reader(); ; {
			block, err := reader.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err == nil {
				err = use(block)
			}
			if err != nil {
				return err
			}
			t.read.Add(int64(len(block.Text)))
		}
		if f.passed.Add(1) == int64(workers) {
			f.close()
		}
	}
	return nil
}

func (t *texts) Close() {
	for i := range t.files {
		t.files[i].close()
	}
}
