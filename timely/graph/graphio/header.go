package graphio

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
)

// maxTitleRows is how far down a header is looked for.
const maxTitleRows = 20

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

// findHeader returns the index of the header, or -1. Rows above it are a title.
func findHeader(h *head, rows []sample, required bool) (int, error) {
	// top ends at the first row that starts with two numbers, which is never a title.
	top := rows[:min(len(rows), maxTitleRows)]
	if i := slices.IndexFunc(top, func(r sample) bool { return r.number(0) && r.number(1) }); i >= 0 {
		top = top[:i]
	}
	for i, row := range top {
		from, to, ok := row.ends()
		if ok && !required && endsAreVertices(rows, i) {
			ok = false
		}
		if !ok {
			// One usual name is enough where it cannot be a vertex.
			weight := row.column("weight")
			if weight == none || weight < 2 && row.column("source", "target") == none {
				continue
			}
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

// endsAreVertices reports whether the column names in rows[at] are in truth
// vertices, like others in the file: "node1 node2" above "node3 node4", or a
// "start end" between rows that mention start. A first row that says source and
// target is always a header.
func endsAreVertices(rows []sample, at int) bool {
	row := rows[at]
	from, to, _ := row.ends()
	name := columnName(row.field(from))
	if at == 0 && name != "1" && name != "start" || allNumbers(rows[at+1:], from, to) {
		return false
	}
	others := rows[at+1:]
	if !isTitled(rows[:at+1]) {
		others = rows
	}
	return len(rows) == 1 || slices.ContainsFunc(others, func(r sample) bool {
		return !slices.Equal(r.fields, row.fields) && slices.ContainsFunc(r.fields, func(f string) bool {
			return f == row.field(from) || f == row.field(to) || name == "1" && isNumber([]byte(columnName(f)))
		})
	})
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
		if weight := header.column("weight"); weight == t.from {
			t.from, t.to = t.to, t.to+1
		} else if weight == t.to {
			t.to++
		}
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
