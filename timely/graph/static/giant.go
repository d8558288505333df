package static

// A giant remembers, in a bit each, vertices that are in one tree of a union-find
// structure. Most graphs soon have a tree with most of their vertices, whose edges then
// need no look at an array that is too large for the cache.
type giant struct {
	members    bitmap
	root       uint32
	ends, hits int // since the tree was last reviewed
	kept       [runLength]uint32
}

// unite is [parents.unite] for up to a run of ends.
func (g *giant) unite(p parents, ends []uint32) {
	if len(p) <= cachedParents {
		p.unite(ends)
		return
	}
	g.review(p, ends[0])
	kept := g.sift(ends)
	p.unite(ends[:copy(ends, kept)])
	g.root = p.root(g.root)
	for _, v := range kept {
		var member uint64
		if p[p[v]] == g.root {
			member = 1
		}
		g.members[v/64] |= member << (v % 64)
	}
}

// review takes up v's tree instead, if the present one has been of little use.
func (g *giant) review(p parents, v uint32) {
	if words := len(p)/64 + 1; words > len(g.members) {
		g.members = doubled(g.members, words-len(g.members))[:words]
	}
	if g.ends < len(p)/4 {
		return
	}
	if g.hits < g.ends/32 {
		clear(g.members)
		g.root = p.root(v)
	}
	g.ends, g.hits = 0, 0
}

// sift puts the root in place of members, and returns the edges that still have two ends.
func (g *giant) sift(ends []uint32) []uint32 {
	members, root, kept, hits := g.members, g.root, g.kept[:len(ends)], uint32(0)
	for i, v := range ends {
		member := uint32(members[v/64] >> (v % 64) & 1)
		kept[i], hits = v^(v^root)&-member, hits+member
	}
	g.ends, g.hits = g.ends+len(ends), g.hits+int(hits)
	return apart(kept, kept)
}
