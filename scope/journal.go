package scope

// maxChunks bounds the chain that a restore must read for one part.
const maxChunks = 256

// A Journal keeps account of one part of a [State] that is saved whole at first, and
// then as chunks of changes, until those have grown too many. The state keeps the
// changes themselves. The zero Journal is that of a part which has not been saved.
type Journal struct {
	current         bool
	changes, chunks int // since the whole
}

// Current reports whether changes are wanted. If not, the next save is a whole one.
func (j *Journal) Current() bool { return j.current }

// Note counts changes, and reports whether to keep them for the next save. Once all since
// the whole come to more than limit, none are wanted, and those that were kept can go.
func (j *Journal) Note(changes, limit int) (keep bool) {
	j.changes += changes
	j.current = j.current && j.changes <= limit
	return j.current
}

// Whole reports whether this save must write all of the part, rather than its changes.
func (j *Journal) Whole(w StateWriter) bool { return !j.current || w.Full() || j.chunks >= maxChunks }

// Write saves a chunk, which is the whole part or its changes as [Journal.Whole] says.
func (j *Journal) Write(w StateWriter, part int, chunk []byte) {
	if j.Whole(w) {
		w.Replace(part, chunk)
		*j = Journal{current: true}
	} else if len(chunk) > 0 {
		w.Append(part, chunk)
		j.chunks++
	}
}

// Loaded counts a chunk that Load was given, with so many records.
func (j *Journal) Loaded(records int) {
	if j.current {
		j.changes, j.chunks = j.changes+records, j.chunks+1
	}
	j.current = true
}
