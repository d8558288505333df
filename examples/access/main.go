// Access is an HTTP service that answers access checks over nested groups. Every answer
// is kept current as memberships change, so a check is one lookup.
//
//	go run ./examples/access [--listen 127.0.0.1:8080]
//
//	curl -X PUT localhost:8080/groups/staff/members/engineers
//	curl -X PUT localhost:8080/groups/engineers/members/ada
//	curl -X PUT localhost:8080/resources/wiki/grants/staff
//	curl localhost:8080/resources/wiki/allows/ada    # {"allowed":true,"epoch":3}
//
// DELETE undoes a PUT. A write returns once it has taken effect, so every later check
// sees it. There is no authentication, and nothing is kept when the service stops.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

type relation = collection.Collection[string, string]

// allowed gives (subject, resource) for each grant to the subject, or to a group that it
// is in at any depth. Members are (group, member), and grants are (subject, resource).
func allowed(members, grants relation) relation {
	return collection.Iterate(grants, func(l *loop.Context, allowed relation) relation {
		inherited := collection.Join(allowed, members.Enter(l), func(_, resource, member string) (string, string) {
			return member, resource
		})
		return collection.Distinct(inherited.Concat(grants.Enter(l)))
	})
}

type service struct {
	*http.ServeMux
	computation *timely.Computation
	allowed     *collection.View[string, string]
}

func newService(ctx context.Context) (*service, error) {
	g := timely.NewGraph()
	memberInput, members := collection.NewInput[string, string](g, "members")
	grantInput, grants := collection.NewInput[string, string](g, "grants")
	view := collection.NewView(allowed(members, grants))
	c, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		return nil, err
	}
	c.Advance() // so that there is a complete epoch to read

	s := &service{http.NewServeMux(), c, view}
	s.serveSet("/groups/{key}/members/{value}", memberInput)
	s.serveSet("/resources/{value}/grants/{key}", grantInput)
	s.HandleFunc("GET /resources/{resource}/allows/{subject}", func(w http.ResponseWriter, r *http.Request) {
		now, err := view.Latest(r.Context())
		if !failed(w, err) {
			reply(w, map[string]any{"allowed": now.Contains(r.PathValue("subject"), r.PathValue("resource")), "epoch": now.Epoch})
		}
	})
	return s, nil
}

// serveSet lets PUT and DELETE change an input. A collection counts copies, while HTTP
// clients may repeat a request, so it sends only what changes the set.
func (s *service) serveSet(path string, input collection.Input[string, string]) {
	var mu sync.Mutex
	copies := map[[2]string]int64{}
	set := func(ctx context.Context, key, value string, want int64) (epoch uint64, err error) {
		mu.Lock()
		defer mu.Unlock()
		record := [2]string{key, value}
		if err := input.Send(ctx, collection.Change[string, string]{Key: key, Value: value, Weight: want - copies[record]}); err != nil {
			return 0, err
		}
		if copies[record] = want; want == 0 {
			delete(copies, record)
		}
		return s.computation.Advance(), nil
	}
	for method, want := range map[string]int64{http.MethodPut: 1, http.MethodDelete: 0} {
		s.HandleFunc(method+" "+path, func(w http.ResponseWriter, r *http.Request) {
			epoch, err := set(r.Context(), r.PathValue("key"), r.PathValue("value"), want)
			if !failed(w, err) && !failed(w, s.allowed.Wait(r.Context(), epoch)) {
				reply(w, map[string]any{"epoch": epoch})
			}
		})
	}
}

func failed(w http.ResponseWriter, err error) bool {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
	return err != nil
}

func reply(w http.ResponseWriter, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()
	ctx := context.Background()
	s, err := newService(ctx)
	if err != nil {
		log.Fatal(err)
	}
	// A view goes on showing its last epoch, so do not outlive the computation.
	go func() { log.Fatal(s.computation.Wait(ctx)) }()
	log.Printf("serving on http://%s", *address)
	log.Fatal((&http.Server{Addr: *address, Handler: s, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}
