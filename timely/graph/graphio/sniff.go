package graphio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// maxTitleRows is how far down a header is looked for.
const maxTitleRows = 20

// delimiters are in order of preference: a comma inside a field is common, a tab is not.
var delimiters = []byte{'\t', ';', ',', '|', blanks}

// endNames are the usual names of an edge's two columns, as columnName gives them.
var endNames = [][2]string{
	{"source", "target"}, {"src", "dst"}, {"from", "to"}, {"source", "destination"}, {"src", "dest"},
	{"source", "dest"}, {"src", "tgt"}, {"src", "trg"}, {"src", "target"}, {"source", "dst"},
	{"origin", "destination"}, {"origin", "dest"}, {"start", "end"}, {"1", "2"},
}

// columnName reduces "FromNodeId", "from_id" and "From" to "from", and "node_1" to "1".
func columnName(field string) string {
	word := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, field)
	if isNumber([]byte(word)) {
		return ""
	}
	name := word
	for _, affix := range []string{"id", "node", "vertex"} {
		name = strings.TrimPrefix(strings.TrimSuffix(name, affix), affix)
	}
	return cmp.Or(name, word)
}

// column returns the column with the first of names that the row has, or none.
func (s sample) column(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(s.fields, func(f string) bool { return columnName(f) == name }); i >= 0 {
			return i
		}
	}
	return none
}

// ends returns the columns that the row names as source and target.
func (s sample) ends() (from, to int, ok bool) {
	for _, pair := range endNames {
		from, to = s.column(pair[0]), s.column(pair[1])
		// Times also start and end, so those names count only in the first columns.
		if from != none && to != none && (pair[0] != "start" || min(from, to) <= 1) {
			return from, to, true
		}
	}
	return 0, 0, false
}

// indexColumns counts the unnamed columns that pandas and R put first.
func (s sample) indexColumns() int {
	return max(0, slices.IndexFunc(s.fields, func(f string) bool { return f != "" && !strings.HasPrefix(f, "Unnamed: ") }))
}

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

// findHeader returns the index of the header, or -1. Rows above it are a title.
func findHeader(h *head, rows []sample, required bool) (int, error) {
	// top ends at the first row that starts with two numbers, which is never a title.
	top := rows[:min(len(rows), maxTitleRows)]
	if i := slices.IndexFunc(top, func(r sample) bool { return r.number(0) && r.number(1) }); i >= 0 {
		top = top[:i]
	}
	for i, row := range top {
		from, to, ok := row.ends()
		if !ok && (row.column("weight") == none || row.column("weight") < 2) {
			continue
		}
		if !ok {
			from, to = 0, 1
		}
		if len(rows) > i+1 && len(rows[i+1].fields) <= max(from, to) && len(row.fields) > 3 {
			continue // a sentence, such as "Links from page to page"
		}
		if required || isTitled(rows[:i+1]) || allNumbers(rows[i+1:], from, to) {
			return i, nil
		}
		return 0, h.errorAt(row.start, errors.New("this row looks like a header, but those above it look like edges; "+
			"use --header to skip them, or --no-header to read them all as edges"))
	}
	if n := len(top); n > 0 {
		last := top[n-1]
		words := !last.number(0) && !last.number(1) && allNumbers(rows[n:], 0, 1)
		if words && (n == 1 || required || isTitled(top)) {
			return n - 1, nil
		}
	}
	if len(rows) > 1 && rows[0].indexColumns() > 0 && rows[1].field(0) != "" && (rows[0].field(1) == "0" || !rows[0].number(1)) {
		return 0, nil
	}
	if required {
		return slices.IndexFunc(rows, func(r sample) bool { return len(r.fields) > 1 }), nil
	}
	return -1, nil
}

// isTitled reports whether the rows above the last differ from it, or stand apart.
func isTitled(rows []sample) bool {
	header := rows[len(rows)-1]
	return header.afterGap || !slices.ContainsFunc(rows[:len(rows)-1], func(r sample) bool { return len(r.fields) == len(header.fields) })
}

// allNumbers reports whether there are rows and both columns hold numbers in
// all that have them.
func allNumbers(rows []sample, from, to int) bool {
	return len(rows) > 0 && !slices.ContainsFunc(rows, func(r sample) bool {
		return len(r.fields) > max(from, to) && (!r.number(from) || !r.number(to))
	})
}

// useHeader takes the columns from the header.
func (t *table) useHeader(header sample, rows []sample) {
	t.start, t.header = header.end, header.fields
	var first sample
	if len(rows) > 0 {
		first = rows[0]
	}
	if header.quoted && first.quoted && first.field(0) == "1" && len(first.fields) == len(header.fields)+1 && header.field(0) != "" &&
		(len(rows) == 1 || rows[1].field(0) == "2") {
		header.fields = append([]string{""}, header.fields...) // R's write.table leaves its row numbers unheaded
	}
	if t.delim == blanks && len(header.fields) > len(first.fields)+1 {
		return // the names have blanks in them, so their places say nothing
	}
	index := header.indexColumns()
	var named bool
	if t.from, t.to, named = header.ends(); !named {
		t.from, t.to = index, index+1
	}
	if kind := header.column("type"); slices.Contains([]string{"directed", "undirected"}, strings.ToLower(first.field(kind))) {
		t.direction = kind
	}
	if t.weight = header.column("weight"); t.weight == none {
		if t.weight = index + 2; t.weight == t.from || t.weight == t.to || t.weight == t.direction {
			t.weight = header.column("cost", "distance", "length", "value")
		}
	}
	if t.delim != blanks && len(header.fields) > 1 && (len(first.fields) <= len(header.fields) || header.column("weight") != none) {
		t.maxFields = len(header.fields)
	}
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
func (t *table) sniffVertices(h *head, edges *table) {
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
