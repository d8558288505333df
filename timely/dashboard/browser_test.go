package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely/dashboard"
	"github.com/gyre/gyre/timely/elastic"
)

// page is a tab that shows a dashboard.
type page struct {
	*testing.T
	ctx context.Context
}

// patience is for what must happen. A browser is slow beside a compiler on two cores.
const patience = 90 * time.Second

func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium on PATH, and no -short")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900)); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// open mounts the dashboard below the root, as a host program would. Anything on the
// browser's console, such as an exception or a breach of the page's policy, fails the test.
func open(browser context.Context, t *testing.T, source dashboard.Computation, options dashboard.Options) page {
	mux := http.NewServeMux()
	mux.Handle("/debug/gyre/", dashboard.Handler(source, options))
	server := must(dashboard.Serve(":0", mux))(t)
	ctx, cancel := context.WithTimeout(browser, 3*patience)
	p, console, done := page{t, ctx}, chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range console {
			if err != nil {
				return
			}
			t.Errorf("on the console: %v", message)
		}
	}()
	t.Cleanup(func() {
		p.do(chromedp.Navigate("about:blank"))
		cancel()
		<-done
		server.Close()
	})
	p.do(chromedp.Navigate(server.URL() + "debug/gyre/"))
	p.until(`all(".stage").length > 0`)
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

const helpers = `
	const all = (query) => [...document.querySelectorAll(query)], text = (query) => all(query).map((n) => n.textContent).join("|");
	const box = (node) => node.querySelector("rect").getBoundingClientRect();
	const named = (query, name) => all(query).find((n) => n.querySelector("title").textContent.startsWith(name));
	const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
	const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;`

func (p page) eval(expression string) string {
	p.Helper()
	return must(chromedp.Run(p.ctx, chromedp.Evaluate[string]("(() => {"+helpers+"return String("+expression+")})()")))(p.T)
}

func (p page) expect(expression, want string) {
	p.Helper()
	if got := p.eval(expression); got != want {
		p.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (p page) until(condition string) {
	p.Helper()
	for deadline := time.Now().Add(patience); p.eval(condition) != "true"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("never %s; the page says %q", condition, p.eval(`text("#verdict")`))
		}
	}
}

// checkLayout looks at the page on a laptop and on a phone. It saves screenshots in
// the folder that GYRE_SCREENSHOTS names, if any.
func (p page) checkLayout(name string) {
	p.Helper()
	for _, size := range [][2]int64{{390, 844}, {1440, 900}} {
		p.do(chromedp.EmulateViewport(size[0], size[1]))
		p.until(`document.documentElement.scrollWidth <= innerWidth`)
		p.expect(`all(".stage").map(box).some((a, i, boxes) => boxes.some((b, j) => i < j && overlap(a, b)))`, "false")
		p.expect(`all(".stage").every((s) => inside(box(s), all("#graph")[0].getBoundingClientRect()))`, "true")
		if folder := os.Getenv("GYRE_SCREENSHOTS"); folder != "" {
			time.Sleep(1200 * time.Millisecond)
			shot := chromedp.CaptureScreenshot()
			if size[0] < size[1] {
				shot = chromedp.FullScreenshot(100)
			}
			path := filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, size[0]))
			if err := os.WriteFile(path, must(chromedp.Run(p.ctx, shot))(p.T), 0o600); err != nil {
				p.Fatal(err)
			}
		}
	}
}

func TestPage(t *testing.T) {
	browser := startBrowser(t)

	t.Run("nested loops on two processes", func(t *testing.T) {
		cluster := start(t, 2, nested)
		stop := feed(t, cluster)
		p := open(browser, t, cluster[0], dashboard.Options{Title: "random walks"})
		p.expect(`text("#facts").startsWith("4 workers in 2 processes")`, "true")
		p.expect(`[".loop", ".ingress", ".egress", ".feedback", ".edge.back"].map((q) => all(q).length)`, "2,2,2,2,2")
		p.expect(`inside(box(named(".loop", "hops")), box(named(".loop", "passes")))`, "true")
		p.expect(`inside(box(named(".stage", "passes/hops/follow edge")), box(named(".loop", "hops")))`, "true")
		p.expect(`overlap(box(named(".stage", "count by region")), box(named(".loop", "passes")))`, "false")

		frontier := `named(".stage", "walks").querySelector("title").textContent`
		p.until(fmt.Sprintf("%s !== %q", frontier, p.eval(frontier)))
		p.until(`text(".stage.skewed .name") === "count by region"`)
		p.until(`/3 rounds.*4 rounds/.test(text(".loop"))`)
		p.until(`all(".chart .trace").filter((trace) => trace.getAttribute("d")).length === 6`)
		p.eval(`named(".stage", "passes/hops/follow edge").onclick()`)
		p.until(`text("#selected") === "passes/hops/follow edge" && all("#vertices td:last-child").filter((c) => c.textContent).length === 4`)
		if os.Getenv("GYRE_SCREENSHOTS") != "" {
			time.Sleep(15 * time.Second) // fills the plots
		}
		p.checkLayout("nested")

		stop()
		for _, process := range cluster {
			process.walks.Close()
		}
		p.until(`text("#sentence").includes('input "corrections" (job_test.go:') && !text("#sentence").includes("walks")`)
		if os.Getenv("GYRE_SCREENSHOTS") != "" {
			p.until(`text("#state") === "waiting"`)
		}
		p.checkLayout("forgotten")
	})

	t.Run("200 stages", func(t *testing.T) {
		cluster := start(t, 1, sprawling)
		feed(t, cluster)
		p := open(browser, t, cluster[0], dashboard.Options{Title: "sprawl"})
		p.expect(`all(".stage").length > 200`, "true")
		p.checkLayout("sprawling")
		p.eval(`(all("#filter")[0].value = "select 3.", all("#filter")[0].oninput())`)
		p.expect(`all("#stages tr").length`, "4")
		p.eval(`all("#stages tr")[0].onclick()`)
		p.until(`text("#selected").startsWith("select 3.") && inside(box(all(".stage.selected")[0]), all("#viewport")[0].getBoundingClientRect())`)
	})

	t.Run("names stay text", func(t *testing.T) {
		const name = `<img src=x onerror=alert(1)>&amp;"</text><b>`
		cluster := start(t, 1, func(in walks) walks {
			return loop.Iterate(in, name, func(_ *loop.Context, in walks) (again, out walks) {
				return fork(plain(in, name, func(*walk) bool { return true }), func(walk) bool { return false })
			})
		})
		feed(t, cluster)
		target := elastic.Target{Latency: time.Hour, MinWorkers: 3, Every: 10 * time.Millisecond}
		controller := must(elastic.Start(t.Context(), cluster[0], target))(t)
		defer controller.Close()
		p := open(browser, t, cluster[0], dashboard.Options{Title: name, Elastic: controller})
		// The stage declares no state, so the decision goes on to say that it was not done.
		p.until(`/2 → 3 workers: .*nearest within bounds.*not done/.test(text("#decisions")) && all("#elastic")[0].checkVisibility()`)
		p.expect(`text("#title")`, name)
		p.expect(`text(".loop title")`, name)
		p.expect(fmt.Sprintf(`text("#stages td").includes(%q)`, name+"/"+name), "true")
		p.expect(`all("img").length + all("#graph b, #list b, #elastic b").length`, "1")
	})
}
