package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

type client struct {
	*testing.T
	service *service
}

func newClient(t *testing.T) client {
	s, err := newService(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.computation.Close() })
	return client{t, s}
}

func (c client) call(method, path string, names ...any) (allowed bool) {
	w := httptest.NewRecorder()
	c.service.ServeHTTP(w, httptest.NewRequest(method, fmt.Sprintf(path, names...), nil))
	var body struct{ Allowed bool }
	if err := json.Unmarshal(w.Body.Bytes(), &body); err != nil || w.Code != http.StatusOK {
		c.Errorf("%s %s %v: status %d, %s", method, path, names, w.Code, w.Body)
	}
	return body.Allowed
}

const memberPath, grantPath, checkPath = "/groups/%v/members/%v", "/resources/%v/grants/%v", "/resources/%v/allows/%v"

// The writes make cycles, repeat themselves and delete what is not there.
func TestChecksEqualASearchOfTheGroups(t *testing.T) {
	const subjects, resources = 8, 2
	c, r := newClient(t), rand.New(rand.NewPCG(1, 1))
	var contains [subjects][subjects]bool
	var granted [resources][subjects]bool
	var search func(resource, subject int, seen map[int]bool) bool
	search = func(resource, subject int, seen map[int]bool) bool {
		seen[subject] = true
		for group := range subjects {
			if contains[group][subject] && !seen[group] && search(resource, group, seen) {
				return true
			}
		}
		return granted[resource][subject]
	}
	inherited := 0
	for write := range 400 {
		for resource := range resources {
			for subject := range subjects {
				want := search(resource, subject, map[int]bool{})
				if got := c.call(http.MethodGet, checkPath, resource, subject); got != want {
					t.Fatalf("after %d writes, resource %d allows %d: got %v", write, resource, subject, got)
				}
				if want && !granted[resource][subject] {
					inherited++
				}
			}
		}
		method, put := http.MethodDelete, r.IntN(4) == 0
		if put {
			method = http.MethodPut
		}
		if a, b := r.IntN(subjects), r.IntN(subjects); r.IntN(4) > 0 {
			contains[a][b] = put
			c.call(method, memberPath, a, b)
		} else {
			granted[a%resources][b] = put
			c.call(method, grantPath, a%resources, b)
		}
	}
	if inherited == 0 {
		t.Fatal("no access was inherited")
	}
}

func TestConcurrentClientsReadTheirWrites(t *testing.T) {
	c := newClient(t)
	c.call(http.MethodPut, grantPath, "wiki", "staff")
	c.call(http.MethodPut, memberPath, "staff", "engineers")
	var clients sync.WaitGroup
	for user := range 8 {
		clients.Go(func() {
			for i := range 50 {
				method := []string{http.MethodPut, http.MethodDelete}[i%2]
				c.call(method, memberPath, "engineers", user)
				if got := c.call(http.MethodGet, checkPath, "wiki", user); got != (method == http.MethodPut) {
					t.Errorf("user %d after %s: allowed is %v", user, method, got)
				}
			}
		})
	}
	clients.Wait()
}
