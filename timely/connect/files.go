package connect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/internal/beat"
	"github.com/gyre/gyre/timely/connect/textfile"
	"github.com/gyre/gyre/timely/window"
)

const (
	// maxOpenFiles is how many files may be followed or interleaved.
	maxOpenFiles = 4096
	// parts is how many ways interleaved files are shared out. All others are part 0.
	parts = exchange.Groups
)

// files is a reader's source vertex. It cuts its share of the files into blocks.
type files struct {
	*reading
	vertex     *timely.Vertex
	out        *timely.Output[block]
	clock      *beat.Clock
	epochBytes int
	isPipe     bool

	list    []*file
	created [parts]int32 // how many files each part has had
	saved   time.Time    // of the checkpoint that list came from
	started bool
	scanned time.Time

	caughtUp bool // it has once read all that there was, or is not the first attempt

	current int // in list: those before it have had their turn in this epoch
	spent   int
	sent    bool
	backlog bool // some file used up its share of the epoch
	turn    int
}

func newFiles(v *timely.Vertex, r *reading, out *timely.Output[block]) *files {
	s := &files{
		reading: r, vertex: v, out: out, clock: beat.New(v, r.EpochEvery),
		epochBytes: cmp.Or(r.EpochBytes, defaultEpochBytes), turn: v.Worker(),
	}
	info, err := os.Stat(r.path)
	if s.isPipe = r.path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir(); s.isPipe {
		refuseReplay(v, "a pipe")
	} else {
		v.KeepInput("positions", scope.BySplit, s)
	}
	v.OnClose(func() {
		for _, f := range s.list {
			f.close()
		}
	})
	return s
}

func (s *files) pull(epoch uint64) (timely.Status, error) {
	if (!s.Interleave || s.isPipe) && s.vertex.Worker() > 0 {
		return timely.Done, nil
	}
	if s.clock.Enter(epoch) {
		s.current, s.spent, s.sent, s.backlog = 0, 0, false, false
		for _, f := range s.list {
			f.spent = 0
		}
	}
	due := s.clock.Due()
	if err := s.survey(); err != nil {
		return 0, err
	}
	for ; s.current < len(s.list); s.current++ {
		if sent, err := s.serve(s.list[s.current], due); sent || err != nil {
			return timely.More, err
		}
	}
	if s.backlog {
		return s.endFullEpoch(epoch), nil
	}
	if !s.following() && !slices.ContainsFunc(s.list, func(f *file) bool { return f.text != nil }) {
		return timely.Done, s.checkKeys()
	}
	if s.following() && !s.caughtUp {
		// A follower has no end, so it judges what was there at its start, if that was much.
		s.caughtUp = true
		if err := s.checkKeys(); err != nil && slices.ContainsFunc(s.list, func(f *file) bool { return f.Offset >= blockBytes }) {
			return 0, err
		}
	}
	if s.current = 0; !due {
		return s.clock.Wait(), nil
	}
	return s.clock.End(!s.sent), nil
}

// checkKeys fails if a JSON key is in no record, which is a mistake in its name. Interleaved
// files must each have it, since they are not all read here.
func (s *files) checkKeys() error {
	read := slices.DeleteFunc(slices.Clone(s.list), func(f *file) bool { return f.Names == nil })
	for _, f := range read {
		for _, name := range f.Lacks {
			if s.Interleave || !slices.ContainsFunc(read, func(other *file) bool { return !slices.Contains(other.Lacks, name) }) {
				return &textfile.Error{File: f.name(), Line: 1, Err: noColumn("key", name, f.Names)}
			}
		}
		if !s.Interleave {
			break
		}
	}
	return nil
}

func (s *files) following() bool { return s.Follow && !s.isPipe }

// endFullEpoch keeps the text on its way, which the engine cannot see the size of
// once it is parsed, to a little for each worker.
func (s *files) endFullEpoch(epoch uint64) timely.Status {
	ahead := uint64(max(1, (8+s.vertex.Workers())<<20/s.epochBytes))
	if epoch < s.vertex.Oldest()+ahead {
		return timely.EndOfEpoch
	}
	s.vertex.WakeAt(epoch - ahead + 1)
	return timely.Idle
}

// serve sends a file's next block, and reports whether there was one.
func (s *files) serve(f *file, due bool) (bool, error) {
	spent := &s.spent
	if s.Interleave {
		spent = &f.spent
	}
	if f.text == nil && f.Ended {
		return false, nil
	}
	// Blocks are a little short, so a small remainder is not worth another.
	size := min(blockBytes, s.epochBytes)
	if *spent+size/2 >= s.epochBytes {
		s.backlog = true
		return false, nil
	}
	if f.text == nil {
		if err := s.open(f); err != nil {
			return false, err
		}
	}
	b, err := f.next(s.reading, size, due || f.grows)
	if errors.Is(err, textfile.ErrTruncated) && s.Follow {
		return true, s.truncated(f)
	} else if err != nil {
		return false, err
	}
	if len(b.Text) > 0 {
		*spent += len(b.Text)
		f.active, f.idle = time.Now(), false
		s.send(b)
		return true, nil
	}
	switch f.shrink(); {
	case f.atEOF:
		s.end(f)
	case !f.idle && (due || s.backlog) && f.grows && time.Since(f.active) > cmp.Or(s.IdleAfter, beat.DefaultIdleAfter):
		f.idle = true
		s.signal(f, window.Idle)
	}
	return false, nil
}

func (s *files) send(b block) {
	if s.sent = true; !s.InOrder {
		s.turn++
		b.Turn = s.turn
	}
	s.out.Send(b)
}

func (s *files) signal(f *file, signal window.Signal) {
	if s.splits {
		s.send(block{Split: f.Split, Signal: signal})
	}
}

func (s *files) end(f *file) {
	f.close()
	f.Ended = true
	s.signal(f, window.Ended)
}

func (s *files) open(f *file) error {
	if err := f.open(s.vertex.Context(), f.Path, s.following()); err != nil {
		return err
	}
	if f.info != nil {
		f.Size, f.Modified = f.info.Size(), f.info.ModTime().UnixNano()
		return nil
	}
	f.reader = unblocked(s.vertex, f.text)
	return nil
}

// survey finds the files: at the start, and for a follower about once an epoch.
func (s *files) survey() error {
	if s.started && (!s.following() || time.Since(s.scanned) < cmp.Or(s.EpochEvery, beat.DefaultEvery)) {
		return nil
	}
	paths, err := s.paths()
	if err != nil {
		return err
	}
	if !s.started {
		if err := s.resume(paths); err != nil {
			return err
		}
	}
	s.started, s.scanned = true, time.Now()
	if s.following() {
		return s.follow(paths)
	}
	known := map[string]bool{}
	for _, f := range s.list {
		known[f.Path] = true
	}
	for _, path := range paths {
		if !known[path] {
			s.add(path)
		}
	}
	return nil
}

func (s *files) add(path string) *file {
	part := s.partOf(path)
	f := &file{position: position{Path: path, Split: (s.created[part]*parts + int32(part)) & math.MaxInt32}}
	s.created[part]++
	s.list = append(s.list, f)
	s.signal(f, window.Opened)
	return f
}

func (s *files) partOf(path string) int {
	if !s.Interleave || s.isPipe {
		return 0
	}
	return int(xxh3.HashString(filepath.Base(path)) % parts)
}

// paths returns this vertex's share of the files that exist now, in order of name.
// A path that names a file is not a glob, whatever it is spelled with.
func (s *files) paths() ([]string, error) {
	paths := []string{s.path}
	_, err := os.Stat(s.path)
	switch isGlob := strings.ContainsAny(s.path, "*?["); {
	case err == nil, s.isPipe:
	case isGlob:
		if paths, err = glob(s.path); err != nil {
			return nil, &textfile.Error{File: s.path, Err: err}
		}
		if len(paths) == 0 && !s.Follow {
			return nil, &textfile.Error{File: s.path, Err: errors.New("no file matches")}
		}
	case s.started && errors.Is(err, fs.ErrNotExist), len(s.list) > 0: // between rotations
		paths = nil
	}
	if len(paths) > maxOpenFiles && (s.Follow || s.Interleave) {
		return nil, fmt.Errorf("%s matches %d files: at most %d can be followed or interleaved", s.path, len(paths), maxOpenFiles)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return s.partOf(path)%s.vertex.Workers() != s.vertex.Worker() }), nil
}

// glob leaves out folders and, as a shell does, hidden files.
func glob(pattern string) ([]string, error) {
	paths, err := filepath.Glob(pattern)
	slices.Sort(paths)
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.Mode().IsRegular() || filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
	}), err
}
