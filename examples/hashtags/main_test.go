package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
)

// answer floods a user's community from scratch.
func answer(posts []Post, user string) string {
	members, least, uses := map[string]bool{user: true}, user, map[string]int{}
	for size := 0; size < len(members); {
		size = len(members)
		for _, p := range posts {
			if members[p.Author] || members[p.Mention] {
				members[p.Author], members[p.Mention], least = true, true, min(least, p.Author, p.Mention)
			}
		}
	}
	top := ""
	for _, p := range posts {
		if members[p.Author] {
			if uses[p.Tag]++; uses[p.Tag] > uses[top] || uses[p.Tag] == uses[top] && p.Tag > top {
				top = p.Tag
			}
		}
	}
	if top == "" {
		return user + " has not posted or been mentioned lately"
	}
	return fmt.Sprintf("%s is with %s, where #%s leads (uses: %d)", user, least, top, uses[top])
}

func TestAnswersEqualASequentialSearch(t *testing.T) {
	const users, span = 100, 70
	ctx, g, r := t.Context(), timely.NewGraph(), rand.New(rand.NewPCG(3, 3))
	input, stream := timely.NewInput[Post](g, "posts")
	x := newIndex(stream, span*time.Second)
	c, err := timely.Start(ctx, g, timely.Config{Workers: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	var posts []Post // one a second
	for range 30 {
		for range 1 + r.IntN(30) {
			posts = append(posts, randomPost(r, users, time.Unix(int64(len(posts)), 0)))
			if err := input.Send(ctx, posts[len(posts)-1]); err != nil {
				t.Fatal(err)
			}
		}
		epoch := c.Advance()
		for i := range users {
			user := fmt.Sprint("user", i)
			got, err := x.ask(ctx, epoch, user)
			if want := answer(posts[max(0, len(posts)-span):], user); err != nil || got != want {
				t.Fatalf("epoch %d: got %q, %v; want %q", epoch, got, err, want)
			}
		}
	}
}

func TestRunAnswersEachQuestion(t *testing.T) {
	var answers strings.Builder
	err := run(t.Context(), strings.NewReader("user1\nnobody\n"), &answers, 1000, time.Minute)
	if text := answers.String(); err != nil || !strings.HasPrefix(text, "user1 ") || !strings.Contains(text, "\nnobody has not posted") {
		t.Fatalf("got %q, %v", text, err)
	}
}
