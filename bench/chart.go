package main

import (
	"bytes"
	"fmt"
	"html/template"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A chart has a row of dots for each figure. Its axis is logarithmic, since one
// metric's cases may be a thousand times apart.
type chart struct {
	Title, Subtitle string
	Rows            []chartRow
	Parity          bool // a line marks 1
	least, most     float64
}

type chartRow struct {
	Label, Note string
	Dots        []dot
}

type dot struct {
	Peer              bool
	Median, Low, High float64
}

const (
	rowHeight, headHeight = 24, 76
	plotWidth, noteWidth  = 440, 170
	letterWidth           = 8 // a generous mean
)

func (c *chart) add(row chartRow) {
	row.Dots = slices.DeleteFunc(row.Dots, func(d dot) bool { return d.Low <= 0 }) // off any logarithmic axis
	for _, d := range row.Dots {
		c.cover(d.Low)
		c.cover(d.High)
	}
	c.Rows = append(c.Rows, row)
}

// cover widens the axis to the powers of ten around a value.
func (c *chart) cover(value float64) {
	low := math.Pow10(int(math.Floor(math.Log10(value))))
	if c.most == 0 {
		c.least = low
	}
	c.least, c.most = min(c.least, low), max(c.most, 10*low)
}

// Ticks are the labelled values of the axis.
func (c *chart) Ticks() (ticks []float64) {
	for power := c.least; power > 0 && power < 2*c.most; power *= 10 {
		if ticks = append(ticks, power); c.most/c.least < 2000 && power < c.most/2 {
			ticks = append(ticks, 2*power, 5*power)
		}
	}
	return ticks
}

// X returns the place of a value on the axis.
func (c *chart) X(value float64) int {
	return c.Left() + int(plotWidth*math.Log(value/c.least)/math.Log(c.most/c.least))
}

// Y returns the middle of a row.
func (*chart) Y(row int) int { return headHeight + row*rowHeight + rowHeight/2 }

// Left returns where the axis starts, after the longest label.
func (c *chart) Left() (left int) {
	for _, row := range c.Rows {
		left = max(left, letterWidth*len(row.Label))
	}
	return left + 32
}

func (c *chart) Right() int  { return c.Left() + plotWidth }
func (c *chart) Width() int  { return c.Right() + noteWidth }
func (c *chart) Height() int { return c.Y(len(c.Rows)) }

var chartTemplate = template.Must(template.New("chart").Funcs(template.FuncMap{"figure": figure}).Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {{.Width}} {{.Height}}" width="{{.Width}}" height="{{.Height}}" font-family="sans-serif" font-size="13">
<title>{{.Title}}</title>
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="22" font-size="15" font-weight="bold">{{.Title}}</text>
<text x="12" y="42" font-size="12" fill="#555">{{.Subtitle}}</text>
{{range .Ticks}}<text x="{{$.X .}}" y="68" font-size="11" fill="#555" text-anchor="middle">{{figure .}}</text>
<path d="M{{$.X .}} 74V{{$.Height}}" stroke="#e2e2e2"/>
{{end}}{{if .Parity}}<path d="M{{.X 1}} 74V{{.Height}}" stroke="#c2571a" stroke-width="2"/>
{{end}}{{range $i, $row := .Rows}}<g transform="translate(0 {{$.Y $i}})">
<text x="{{$.Left}}" dx="-14" y="4" text-anchor="end">{{.Label}}</text>
<path d="M{{$.Left}} 0H{{$.Right}}" stroke="#e2e2e2" stroke-dasharray="2 3"/>
{{range .Dots}}{{$colour := "#1769aa"}}{{if .Peer}}{{$colour = "#c2571a"}}{{end -}}
<path d="M{{$.X .Low}} -6v12m0 -6H{{$.X .High}}m0 -6v12" stroke="{{$colour}}" fill="none"/>
<circle cx="{{$.X .Median}}" r="4" stroke="{{$colour}}" stroke-width="2" fill="{{if .Peer}}white{{else}}{{$colour}}{{end}}"/>
{{end}}<text x="{{$.Right}}" dx="14" y="4">{{.Note}}</text>
</g>
{{end}}</svg>
`))

func (r *result) dot(metric string, peer bool) dot {
	return dot{peer, r.Metrics[metric], r.Range[metric][0], r.Range[metric][1]}
}

// chartsOf returns a chart of each metric and, if there is a peer, one of all the ratios.
func chartsOf(results []result) map[string]*chart {
	charts := map[string]*chart{}
	ratios := &chart{Title: "Times better than the peer: left of the line is a loss", Parity: true}
	for _, r := range results {
		for _, metric := range r.metricNames() {
			c := charts[metric]
			if c == nil {
				better := "less"
				if moreIsBetter(metric) {
					better = "more"
				}
				c = &chart{Title: fmt.Sprintf("%s: %s is better", metric, better), Subtitle: r.method() + "; bars show the range"}
				charts[metric] = c
			}
			row := chartRow{r.Case, figure(r.Metrics[metric]), []dot{r.dot(metric, false)}}
			if ratio, compared := r.Ratios[metric]; compared {
				row.Note += " against " + figure(r.Peer.Metrics[metric])
				row.Dots = append(row.Dots, r.Peer.dot(metric, true))
				c.Subtitle, ratios.Subtitle = r.method()+"; bars show the range; the peer is hollow", r.method()
				ratios.add(chartRow{r.Case + " " + metric, fmt.Sprintf("%.2fx", ratio), []dot{{false, ratio, ratio, ratio}}})
			}
			c.add(row)
		}
	}
	if len(ratios.Rows) > 0 {
		ratios.cover(1)
		charts["ratios"] = ratios
	}
	return charts
}

// drawCharts writes METRIC.svg for each chart, and returns the files' names.
func drawCharts(dir string, results []result) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	var names []string
	charts := chartsOf(results)
	for _, metric := range slices.Sorted(maps.Keys(charts)) {
		var svg bytes.Buffer
		if err := chartTemplate.Execute(&svg, charts[metric]); err != nil {
			return "", err
		}
		names = append(names, url.PathEscape(metric)+".svg")
		if err := os.WriteFile(filepath.Join(dir, names[len(names)-1]), svg.Bytes(), 0o666); err != nil {
			return "", err
		}
	}
	return strings.Join(names, ", "), nil
}
