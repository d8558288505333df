package graphio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// delimiters are in order of preference: a comma inside a field is common, a tab is not.
var delimiters = []byte{'\t', ';', ',', '|', blanks}

func (t *table) sniffEdges(h *head, opts Options) error {
	if ok, err := t.sniffMatrixMarket(h); ok {
		return err
	}
	if ok, err := t.sniffDIMACS(h); ok {
		return err
	}
	if err := refuseOtherFormats(h); err != nil {
		return h.errorAt(h.offset, err)
	}
	if h.bannerWords(1)[0] == "bip" {
		return h.errorAt(0, errBipartite)
	}
	t.undirected = t.undirected || h.bannerWords(1)[0] == "sym"
	if t.delim = cmp.Or(opts.Delimiter, h.delim); t.delim == 0 {
		t.delim = guessDelimiter(h)
		t.mixedTabs = t.delim == '\t'
	}
	rows := h.rows(t.delim, "")
	if opts.Header != NoHeader {
		at, err := findHeader(h, rows, opts.Header == WithHeader)
		if err != nil {
			return err
		}
		if at >= 0 {
			t.useHeader(rows[at], rows[at+1:])
			rows = rows[at+1:]
		}
	}
	if t.header == nil && len(rows) > 1 && !slices.ContainsFunc(rows, func(r sample) bool { return r.field(0) != "" }) {
		t.from = rows[0].indexColumns() // a sheet whose first columns are empty
		t.to, t.weight = t.from+1, t.from+2
	}
	t.survey(rows)
	return nil
}

var errBipartite = errors.New("a bipartite KONECT file numbers both sides from 1: give them different ids, " +
	`or remove "% bip" to make equal numbers one vertex`)

// refuseOtherFormats names formats whose lines would pass for edges between names.
func refuseOtherFormats(h *head) error {
	start := strings.Join(strings.Fields(strings.ToLower(string(h.text[:min(len(h.text), 200)]))), " ")
	for _, prefix := range []string{"<?xml", "<graphml", "<gexf", "<!doctype", "<html", "*vertices ", "*network ",
		"graph [", "graph {", "digraph ", "strict digraph ", "strict graph ", `{"`, `{ "`, "[{", "[ {", "[[", "version https://git-lfs"} {
		if strings.HasPrefix(start, prefix) {
			return fmt.Errorf("a file that starts with %q is not an edge list, Matrix Market or DIMACS file", prefix)
		}
	}
	return nil
}

// guessDelimiter returns the delimiter under which the head looks most like edges.
func guessDelimiter(h *head) byte {
	best, bestScore := byte(blanks), 0
	for _, delim := range delimiters {
		score := 0
		for _, row := range h.rows(delim, "") {
			numbers := row.number(0) && row.number(1)
			third := []byte(row.field(2))
			switch {
			case len(row.fields) < 2:
			case delim == blanks && (numbers || isAttributes(third) || hasDecimalComma(third)):
				score += 5
			case delim == blanks: // names have blanks in them more often than the other delimiters
				score++
			case numbers:
				score += 6
			default:
				score += 4
			}
		}
		if score > bestScore {
			best, bestScore = delim, score
		}
	}
	return best
}

// survey learns what the first rows tell of the rest.
func (t *table) survey(rows []sample) {
	t.minFields = max(t.from, t.to) + 1
	if t.delim == ';' {
		t.mark = likelyComma
	}
	if t.undirected {
		t.direction = none
	}
	undirected := t.direction != none
	for _, row := range rows {
		if len(row.fields) < t.minFields || slices.Equal(row.fields, t.header) || t.mixedTabs && isSpacedNumbers([]byte(row.field(0))) {
			continue
		}
		t.idKind = max(t.idKind, KindOf(row.field(t.from)), KindOf(row.field(t.to)))
		if w := []byte(row.field(t.weight)); hasDecimalComma(w) && !mayGroup(w, ',') {
			t.mark = commaMark
		}
		undirected = undirected && strings.EqualFold(row.field(t.direction), "undirected")
	}
	t.undirected = t.undirected || undirected
}

// sniffVertices lays out a file of vertices. One column of names shows no
// delimiter, so the edges' holds unless another yields a header or numbers.
func (t *table) sniffVertices(h *head, edges *table, header Header) {
	idColumn := func(r sample) int { return r.column("id", "vertex", "node", "name") }
	t.delim = cmp.Or(h.delim, edges.delim)
	for _, delim := range append([]byte{t.delim}, delimiters...) {
		rows := h.rows(delim, "")
		if len(rows) == 0 || delim == blanks && t.delim != blanks && edges.idKind == NameIDs {
			continue
		}
		if last := rows[len(rows)-1]; len(last.fields) > 1 && (idColumn(rows[0]) != none || last.number(0)) {
			t.delim = delim
			break
		}
	}
	rows := h.rows(t.delim, "")
	t.to, t.weight = 0, none
	top := rows[:min(len(rows), maxTitleRows)]
	at := slices.IndexFunc(top, func(r sample) bool { return r.number(0) || idColumn(r) != none })
	switch {
	case header == NoHeader:
		at = -1
	case at >= 0 && !rows[at].number(0) && (isTitled(rows[:at+1]) || allNumbers(rows[at+1:], 0, 0)):
		t.from = idColumn(rows[at])
	case at == 1 && edges.idKind != NameIDs && allNumbers(rows[1:], 0, 0):
		at, t.from = 0, rows[0].indexColumns()
	default:
		at = -1
	}
	if at >= 0 {
		t.to, t.start, t.header = t.from, rows[at].end, rows[at].fields
	}
	t.survey(rows[at+1:])
}
