package connect

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/textfile"
	"github.com/gyre/gyre/timely/window"
)

// refuseReplay is for a source that cannot be read again. It declares no state, so
// that a rescale is refused too.
func refuseReplay(v *timely.Vertex, what string) {
	if v.Checkpointed() {
		v.Fail(fmt.Errorf("%s cannot be read again after a crash: with checkpoints on, read from a file or Kafka", what))
	}
}

// savedPart is the positions of one part's files, in the order of reading.
type savedPart struct {
	Files   []position
	Created int32
	At      time.Time
}

// Save implements [scope.State].
func (s *files) Save(w scope.StateWriter) error {
	var saved [parts]savedPart
	for _, f := range s.list {
		part := &saved[f.Split%parts]
		part.Files = append(part.Files, f.position)
	}
	for part, created := range s.created {
		if created == 0 {
			continue
		}
		if saved[part].Created, saved[part].At = created, s.scanned; !s.started {
			saved[part].At = s.saved
		}
		chunk, err := exchange.CodecFor[savedPart]().Append(nil, saved[part:part+1])
		if err != nil {
			return err
		}
		w.Replace(part, chunk)
	}
	return nil
}

// Load implements [scope.State].
func (s *files) Load(part int, chunk []byte) error {
	saved, _, err := exchange.CodecFor[savedPart]().Decode(nil, chunk)
	if err != nil || len(saved) != 1 || uint(part) >= parts {
		return errors.Join(errors.New("the positions in the checkpoint are not a file reader's"), err)
	}
	s.created[part], s.saved, s.caughtUp = saved[0].Created, saved[0].At, true
	for _, p := range saved[0].Files {
		if err := p.rematch(s.reading); err != nil {
			return &textfile.Error{File: p.Path, Err: err}
		}
		s.list = append(s.list, &file{position: p})
	}
	return nil
}

// rematch finds the columns again, since the program's fields may not be those of
// the one that read the header.
func (p *position) rematch(r *reading) error {
	if r.syntax != unknownSyntax && p.Layout.Syntax != unknownSyntax && r.syntax != p.Layout.Syntax ||
		r.syntax == unknownSyntax && p.Layout.Syntax == lineSyntax {
		return errors.New("it was read as another format before the checkpoint")
	}
	sparse := namesOf(r.json, true)
	p.Lacks = slices.DeleteFunc(p.Lacks, func(name string) bool { return !slices.Contains(sparse, name) })
	if p.Layout.Syntax != csvSyntax {
		return nil
	}
	h := header{names: p.Names}
	if r.Header != nil {
		h.names = r.Header
	}
	err := h.match(r.csv)
	p.Layout.Width, p.Layout.Columns = h.Width, h.Columns
	return err
}

var errChanged = errors.New("the input has changed since the checkpoint")

// resume checks that every file still starts with the text that was read from it,
// and leaves open those that have more.
func (s *files) resume(paths []string) error {
	for _, f := range s.list {
		if s.following() {
			if found, err := s.findRotated(f); err != nil {
				return err
			} else if found {
				s.signal(f, window.Opened)
				continue
			}
		}
		if _, listed := slices.BinarySearch(paths, f.Path); !listed && !s.Follow {
			return &textfile.Error{File: f.Path, Err: fmt.Errorf("%w: the file is gone, or %s does not name it", errChanged, s.path)}
		}
		if info, err := os.Stat(f.Path); err == nil && f.Ended && !s.Follow && f.unchanged(info) {
			continue
		}
		if f.Offset > 0 || s.Follow {
			if err := s.reopen(f, f.Path); err != nil {
				return err
			}
		}
		f.Ended = false
		s.signal(f, window.Opened)
	}
	if s.following() {
		return s.checkRotations()
	}
	return nil
}

func (p *position) unchanged(info os.FileInfo) bool {
	return info.Size() == p.Size && info.ModTime().UnixNano() == p.Modified
}

// reopen opens path at f's position, if its text up to there is what f's was.
func (s *files) reopen(f *file, path string) (err error) {
	if err = f.open(s.vertex.Context(), path, s.following()); errors.Is(err, os.ErrNotExist) {
		return &textfile.Error{File: path, Err: fmt.Errorf("%w: the file is gone", errChanged)}
	} else if err != nil {
		return err
	}
	if f.unchanged(f.info) {
		err = f.text.Skip(f.Offset)
	} else {
		sum := crc32.New(castagnoli)
		if _, err = io.CopyN(sum, f.text, f.Offset); err == nil && sum.Sum32() != f.Sum {
			err = fmt.Errorf("%w: its first %d lines are not those that were read", errChanged, f.Lines)
		}
	}
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: it is shorter than the %d bytes that were read", errChanged, f.Offset)
	}
	if err != nil {
		f.close()
		f.info = nil
		return &textfile.Error{File: path, Err: err}
	}
	f.Size, f.Modified = f.info.Size(), f.info.ModTime().UnixNano()
	return nil
}

// checkRotations refuses to go on past a file that came and went while nothing
// was following.
func (s *files) checkRotations() error {
	for _, f := range s.list {
		for path, info := range rotations(f.Path) {
			if info.ModTime().After(s.saved) && !slices.ContainsFunc(s.list, func(f *file) bool { return os.SameFile(f.info, info) }) {
				return &textfile.Error{File: f.Path, Err: fmt.Errorf("%w: it was rotated more than once, so %s would go unread", errChanged, path)}
			}
		}
	}
	return nil
}
