// Package dashboard shows a running computation in a browser, and writes its graph
// as DOT or Mermaid.
//
// The page draws the dataflow with its rates and frontiers, marks the bottleneck
// and skewed stages, and says what holds the oldest open epoch. It is read-only,
// shows no record, and loads nothing from elsewhere. It does show the names of
// stages and of the files that built them, to anyone who can reach it.
package dashboard

import (
	"cmp"
	"embed"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/elastic"
)

// A Computation gives statistics, as a [timely.Computation] does.
type Computation interface{ Stats() timely.Stats }

// Options adds to what a dashboard shows. The zero value works.
type Options struct {
	// Title names the job.
	Title string
	// Elastic, if set, has its decisions shown.
	Elastic *elastic.Controller
}

//go:embed assets
var assets embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'"

// files gives the assets' types, which must not depend on the machine's own table.
var files = map[string]string{
	"index.html": "text/html", "style.css": "text/css", "icon.svg": "image/svg+xml",
	"page.js": "text/javascript", "graph.js": "text/javascript", "layout.js": "text/javascript",
	"chart.js": "text/javascript", "text.js": "text/javascript",
}

// Handler returns the dashboard, to be mounted at any path that ends in a slash.
// Beside the page it serves graph.dot and graph.mmd. It starts no goroutine, and
// gathers statistics only while somebody looks.
func Handler(computation Computation, options Options) http.Handler {
	return &handler{options: options, recorder: recorder{computation: computation}}
}

type handler struct {
	options  Options
	recorder recorder
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "the dashboard is read-only", http.StatusMethodNotAllowed)
		return
	}
	setType := func(media string) { header.Set("Content-Type", media+"; charset=utf-8") }
	// A failed write means that the browser has gone.
	switch name := cmp.Or(r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:], "index.html"); {
	case name == "view.json":
		selected, err := strconv.Atoi(r.URL.Query().Get("stage"))
		if err != nil {
			selected = -1
		}
		setType("application/json")
		_ = json.NewEncoder(w).Encode(newView(h.recorder.record(), h.options, selected))
	case name == "graph.dot":
		setType("text/plain")
		_, _ = io.WriteString(w, DOT(h.recorder.record().total))
	case name == "graph.mmd":
		setType("text/plain")
		_, _ = io.WriteString(w, Mermaid(h.recorder.record().total))
	case files[name] != "":
		body, _ := assets.ReadFile("assets/" + name)
		setType(files[name])
		_, _ = w.Write(body)
	default:
		http.NotFound(w, r)
	}
}
