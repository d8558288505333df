package main

import (
	"bytes"
	"fmt"
	"html/template"
	"net/url"
	"os"
	"path/filepath"
)

// A chart has one bar for each case with a metric, and one below it for the peer.
type chart struct {
	Title  string
	Bars   []bar
	Height int
	most   float64
}

type bar struct {
	Label, Note       string
	Peer              bool
	Y                 int
	Median, Low, High float64
}

const barWidth = 420 // of the longest bar

// X returns the length that stands for a value.
func (c *chart) X(value float64) string { return fmt.Sprintf("%.1f", barWidth*max(value, 0)/c.most) }

func (c *chart) add(r *result, metric string, b bar) {
	b.Y, b.Median, b.Low, b.High = c.Height, r.Metrics[metric], r.Range[metric][0], r.Range[metric][1]
	b.Note = figure(b.Median) + b.Note
	c.Bars, c.Height, c.most = append(c.Bars, b), c.Height+20, max(c.most, b.High)
}

var chartTemplate = template.Must(template.New("chart").Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" role="img" width="740" height="{{.Height}}" font-family="sans-serif" font-size="13">
<title>{{.Title}}</title>
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-weight="bold">{{.Title}}</text>
{{range .Bars}}<g transform="translate(170 {{.Y}})">
<text x="-8" y="13" text-anchor="end">{{.Label}}</text>
<rect width="{{$.X .Median}}" height="17" fill="{{if .Peer}}#bbbbbb{{else}}#3b8fd4{{end}}"/>
<line x1="{{$.X .Low}}" x2="{{$.X .High}}" y1="8.5" y2="8.5" stroke="black"/>
<text x="{{$.X .High}}" dx="6" y="13">{{.Note}}</text>
</g>
{{end}}</svg>
`))

// drawCharts writes METRIC.svg for each metric. Bars are medians, and lines ranges.
func drawCharts(dir string, results []result) error {
	charts := map[string]*chart{}
	for _, r := range results {
		for metric := range r.Metrics {
			c := charts[metric]
			if c == nil {
				better := "less"
				if moreIsBetter(metric) {
					better = "more"
				}
				c = &chart{Title: fmt.Sprintf("%s, %s is better (%s)", metric, better, r.layout()), Height: 40, most: 1e-12}
				charts[metric] = c
			}
			if ratio, ok := r.Ratios[metric]; ok {
				c.add(&r, metric, bar{Label: r.Case, Note: fmt.Sprintf(" (%.2fx)", ratio)})
				c.add(r.Peer, metric, bar{Peer: true, Note: " (peer)"})
			} else {
				c.add(&r, metric, bar{Label: r.Case})
			}
			c.Height += 10
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for metric, c := range charts {
		var svg bytes.Buffer
		if err := chartTemplate.Execute(&svg, c); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, url.PathEscape(metric)+".svg"), svg.Bytes(), 0o666); err != nil {
			return err
		}
	}
	return nil
}
