package main

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/unicode/norm"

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
	var open shared[*texts]
	partial := timely.Source(g, "read words", func(v *timely.Vertex, out *timely.Output[wordCount]) timely.Pull {
		v.Stateless()
		files := open.get(v, func() *texts { return newTexts(v.Context(), s, paths) })
		return func(epoch uint64) (timely.Status, error) {
			if epoch > 0 {
				return timely.Done, nil
			}
			words := wordCounter{counts: map[string]*int64{}, out: out}
			err := files.each(v.LocalWorkers(), words.count)
			words.send()
			return timely.Done, err
		}
	})
	add := func(total *int64, n int64) { *total += n }
	emit(s, timely.Aggregate(partial, add, add), pairRows[graphio.Name](appendInt[int64]))
	return s.compute(ctx, g, nil)
}

// A wordCounter counts one worker's words, so that it allocates only for a new one.
type wordCounter struct {
	counts map[string]*int64
	word   []byte
	out    *timely.Output[wordCount]
}

func (c *wordCounter) count(block textfile.Block) error {
	for at, valid := 0, utf8.Valid(block.Text); !valid; {
		r, size := utf8.DecodeRune(block.Text[at:])
		if r == utf8.RuneError && size == 1 {
			return block.ErrorAt(at, errors.New("the text is not UTF-8; convert it, for example with iconv -f WINDOWS-1252 -t UTF-8"))
		}
		at += size
	}
	text := norm.NFC.Bytes(block.Text) // an accent may be saved apart from its letter
	// A block ends in a line end, and so does its last word.
	for i, word := 0, c.word; i < len(text); i++ {
		if b := text[i]; (b|0x20)-'a' < 26 {
			word = append(word, b|0x20)
			continue
		} else if b >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			if i += size - 1; unicode.IsLetter(r) {
				word = utf8.AppendRune(word, unicode.ToLower(r))
				continue
			}
		}
		if len(word) == 0 {
			continue
		}
		if n := c.counts[string(word)]; n != nil {
			*n++
		} else {
			c.counts[string(word)], c.word = new(int64(1)), word[:0]
		}
		word = word[:0]
	}
	if len(c.counts) > 1<<20 {
		c.send()
	}
	return nil
}

func (c *wordCounter) send() {
	for word, n := range c.counts {
		name, _ := graphio.ParseID[graphio.Name](word) // any word is a name
		c.out.Send(wordCount{Key: name, Value: *n})
	}
	clear(c.counts)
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
