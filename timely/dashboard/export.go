package dashboard

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/gyre/gyre/timely"
)

// notation is a language for graphs. Its formats take numbers and escaped text.
type notation struct {
	head, tail, open, close string
	node, crossing          string
	edge, back              string
	labelled                string
	escape                  func(r rune) string
}

var dot = notation{
	head: "digraph gyre {\n  node [shape=box, style=rounded]", tail: "}\n",
	open: `subgraph cluster_%d { label="%s"; labeljust=l`, close: "}",
	node: `s%d [label="%s"]`, crossing: `s%d [label="%s", shape=ellipse]`,
	edge: `s%d -> s%d`, back: `s%d -> s%d [style=dashed, constraint=false]`, labelled: `s%d -> s%d [label="%s"]`,
	escape: func(r rune) string {
		switch r {
		case '"', '\\':
			return `\` + string(r)
		case '&':
			return "&amp;"
		}
		return string(r)
	},
}

var mermaid = notation{
	head: "flowchart TD",
	open: `subgraph l%d ["%s"]`, close: "end",
	node: `s%d["%s"]`, crossing: `s%d(["%s"])`,
	edge: `s%d --> s%d`, back: `s%d -.-> s%d`, labelled: `s%d -->|"%[3]s"| s%[2]d`,
	escape: func(r rune) string {
		// Labels are Markdown and HTML, with further rules of Mermaid's own.
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == ' ' {
			return string(r)
		}
		return fmt.Sprintf("#%d;", r)
	},
}

// DOT returns a computation's graph for Graphviz, with each loop as a cluster.
func DOT(s timely.Stats) string { return dot.write(s) }

// Mermaid returns a computation's graph as a flowchart, with each loop as a subgraph.
func Mermaid(s timely.Stats) string { return mermaid.write(s) }

// text spells out what cannot be printed, as Go would, and escapes the rest.
func (n notation) text(name string) string {
	var out strings.Builder
	for _, r := range name {
		shown := string(r)
		if !unicode.IsPrint(r) {
			shown = strings.Trim(strconv.QuoteRune(r), "'")
		}
		for _, r := range shown {
			out.WriteString(n.escape(r))
		}
	}
	if out.Len() == 0 {
		return " "
	}
	return out.String()
}

func (n notation) write(s timely.Stats) string {
	var out strings.Builder
	line := func(depth int, format string, args ...any) {
		fmt.Fprintf(&out, strings.Repeat("  ", depth)+format+"\n", args...)
	}
	stages, loops := map[int][]int{}, map[int][]int{}
	for i, stage := range s.Stages {
		stages[stage.Loop] = append(stages[stage.Loop], i)
	}
	for i, loop := range s.Loops {
		loops[loop.Parent] = append(loops[loop.Parent], i)
	}
	var scope func(loop, depth int)
	scope = func(loop, depth int) {
		for _, i := range stages[loop] {
			format := n.crossing
			if kind := s.Stages[i].Kind; kind == "operator" || kind == "input" {
				format = n.node
			}
			line(depth, format, i, n.text(s.Stages[i].Name))
		}
		for _, inner := range loops[loop] {
			line(depth, n.open, inner, n.text(s.Loops[inner].Name))
			scope(inner, depth+1)
			line(depth, n.close)
		}
	}
	line(0, n.head)
	scope(-1, 1)
	for _, c := range s.Connectors {
		switch {
		case s.Stages[c.From].Kind == "feedback":
			line(1, n.back, c.From, c.To)
		case c.Partition == "pipeline":
			line(1, n.edge, c.From, c.To)
		default:
			line(1, n.labelled, c.From, c.To, c.Partition)
		}
	}
	return out.String() + n.tail
}
