package static

import (
	"cmp"
	"math"
	"slices"
)

// tileSide is how many sums or values fit easily in a core's cache.
const tileSide = 1 << 16

// A tile is the arcs from one block of rows to one block of a mirror's values. A row is a
// vertex, or a single arc. Each arc is its row's place in the block, above its value's.
type tile struct {
	row, value uint32 // the first of each block
	arcs       []uint32
	at         int // its stripe's arcs before it
}

// cutTiles rearranges arcs that index some values. Offsets divides them into rows; without
// it each is a row. Those of any one row stay in order.
func cutTiles(arcs, offsets []uint32, values int) (tiles []tile) {
	rows, offset := len(arcs), func(row int) uint32 { return uint32(row) }
	if offsets != nil {
		rows, offset = len(offsets)-1, func(row int) uint32 { return offsets[row] }
	}
	next := make([]uint32, values/tileSide+1)
	var band []uint32
	for first := 0; first < rows; first += tileSide {
		end := min(first+tileSide, rows)
		at := offset(first)
		band = append(band[:0], arcs[at:offset(end)]...)
		clear(next)
		for _, arc := range band {
			next[arc>>1/tileSide]++
		}
		for block, n := range next {
			if n > 0 {
				tiles = append(tiles, tile{row: uint32(first), value: uint32(block) * tileSide, arcs: arcs[at : at+n]})
			}
			next[block], at = at, at+n
		}
		rest := band
		for row := range end - first {
			n := uint32(1)
			if offsets != nil {
				n = offsets[first+row+1] - offsets[first+row]
			}
			for _, arc := range rest[:n] {
				at := &next[arc>>1/tileSide]
				arcs[*at] = uint32(row)*tileSide + arc>>1%tileSide
				*at++
			}
			rest = rest[n:]
		}
	}
	return tiles
}

// A stripe is consecutive tiles. Where a tile has too few arcs to repay loading its block
// of values, those of a whole stripe are first fetched a block at a time, into the order of
// its arcs. That is propagation blocking (Beamer et al., IPDPS 2017).
type stripe struct {
	tiles, byValue []tile
	arcs           int
}

func cutStripes(tiles []tile, values int) (stripes []stripe) {
	for len(tiles) > 0 {
		var s stripe
		n := 0
		// Each value then serves about two arcs, and each cache line many.
		for ; n < len(tiles) && s.arcs < 2*values; n++ {
			tiles[n].at = s.arcs
			s.arcs += len(tiles[n].arcs)
		}
		s.tiles, s.byValue, tiles = tiles[:n], slices.Clone(tiles[:n]), tiles[n:]
		slices.SortStableFunc(s.byValue, func(a, b tile) int { return cmp.Compare(a.value, b.value) })
		stripes = append(stripes, s)
	}
	return stripes
}

// fetch returns the value of each of a stripe's arcs. It reuses fetched.
func fetch[T uint32 | uint64](s stripe, values, fetched []T) []T {
	fetched = slices.Grow(fetched[:0], s.arcs)[:s.arcs]
	for rest := s.byValue; len(rest) > 0; {
		n, arcs, block := 0, 0, values[rest[0].value:]
		for ; n < len(rest) && rest[n].value == rest[0].value; n++ {
			arcs += len(rest[n].arcs)
		}
		sweep(block, arcs)
		for _, t := range rest[:n] {
			fetchTile(t.arcs, block, fetched[t.at:])
		}
		rest = rest[n:]
	}
	return fetched
}

// add adds the share of each arc to its row's sum. It reuses fetched, and returns it.
func (s stripe) add(sums []float64, shares, fetched []uint64) []uint64 {
	if len(shares) <= tileSide || s.arcs >= len(s.tiles)*tileSide/4 {
		for _, t := range s.tiles {
			sweep(shares[t.value:], len(t.arcs))
			addTile(t.arcs, shares[t.value:], sums[t.row:])
		}
		return fetched
	}
	fetched = fetch(s, shares, fetched)
	for _, t := range s.tiles {
		addFetched(t.arcs, fetched[t.at:], sums[t.row:])
	}
	return fetched
}

// The loops over a tile are kept out of line, where they have the registers to themselves.

//go:noinline
func addTile(arcs []uint32, shares []uint64, sums []float64) {
	for _, arc := range arcs {
		sums[arc/tileSide] += math.Float64frombits(shares[arc%tileSide])
	}
}

//go:noinline
func fetchTile[T any](arcs []uint32, values, fetched []T) {
	fetched = fetched[:len(arcs)]
	for i, arc := range arcs {
		fetched[i] = values[arc%tileSide]
	}
}

//go:noinline
func addFetched(arcs []uint32, fetched []uint64, sums []float64) {
	fetched = fetched[:len(arcs)]
	for i, arc := range arcs {
		sums[arc/tileSide] += math.Float64frombits(fetched[i])
	}
}

//go:noinline
func placeFetched(arcs, fetched, rows []uint32) {
	fetched = fetched[:len(arcs)]
	for i, arc := range arcs {
		rows[arc/tileSide] = fetched[i]
	}
}
