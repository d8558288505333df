package main

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/timely/connect/textfile"
)

// copies lets local processes share inputs that only the first can open, such as
// pipes. It copies those to temporary files, and tells the others by a hidden flag.
type copies struct {
	pairs []string // a path as given, then where to find it
	files []*textfile.File
}

const copyFlag = "input-copy"

func (c *copies) register(root *cobra.Command) {
	root.PersistentFlags().StringArrayVar(&c.pairs, copyFlag, nil, "")
	root.PersistentFlags().Lookup(copyFlag).Hidden = true
}

// path returns where this process finds an input, and what errors should call it.
func (c *copies) path(given string) (path, name string) {
	if name = given; given == "-" {
		name = "stdin"
	}
	for pair := range slices.Chunk(c.pairs, 2) {
		if pair[0] == given {
			return pair[len(pair)-1], name
		}
	}
	return given, name
}

func (c *copies) make(ctx context.Context, inputs []string) error {
	for _, given := range inputs {
		if path, _ := c.path(given); path != given {
			continue
		}
		file, err := textfile.Open(ctx, given, textfile.Options{})
		if err != nil {
			return err
		}
		path := file.Path()
		if path != given {
			c.files = append(c.files, file)
		} else if err := file.Close(); err != nil {
			return err
		} else if strings.HasPrefix(path, "/dev/") {
			// /dev/stdin and /dev/fd/3 mean something else in each process.
			if path, err = filepath.EvalSymlinks(path); err != nil {
				return err
			}
		}
		if path != given {
			c.pairs = append(c.pairs, given, path)
		}
	}
	return nil
}

func (c *copies) flags() (args []string) {
	for _, path := range c.pairs {
		args = append(args, "--"+copyFlag+"="+path)
	}
	return args
}

func (c *copies) close() {
	for _, file := range c.files {
		_ = file.Close() // it was only read
	}
}
