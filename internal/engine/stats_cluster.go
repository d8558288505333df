package engine

import (
	"context"
	"sync"
	"time"

	"github.com/gyre/gyre/internal/mail"
)

// reportPatience is how long another process has to send its statistics.
const reportPatience = time.Second

// reportBox keeps the newest statistics of the other processes.
type reportBox struct {
	arrived mail.Signal

	mu      sync.Mutex
	asked   uint64 // how often
	answers map[int]reportAnswer
}

type reportAnswer struct {
	Question uint64
	Report   processReport
}

func (p *attempt) reportBox() *reportBox { return &p.workers[0].gauge.others }

// hearStats handles a question about statistics, or the answer to one.
func (p *attempt) hearStats(from int, tag controlTag, body []byte) error {
	if tag == statsQuestionTag {
		return decode(body, func(question uint64) {
			go func() {
				report, _ := p.report()
				p.tell(from, statsAnswerTag, encode(reportAnswer{question, report}))
			}()
		})
	}
	box := p.reportBox()
	return decode(body, func(answer reportAnswer) {
		box.mu.Lock()
		if box.answers == nil {
			box.answers = map[int]reportAnswer{}
		}
		if answer.Question > box.answers[from].Question {
			box.answers[from] = answer
		}
		box.mu.Unlock()
		box.arrived.Broadcast()
	})
}

// askOthers asks the other processes for their statistics. Collect waits for those,
// and returns them by process. A simulation is not asked, so that looking at it does
// not change its schedule.
func (p *attempt) askOthers() (collect func() []processReport) {
	box := p.reportBox()
	box.mu.Lock()
	box.asked++
	question := box.asked
	box.mu.Unlock()
	reports := make([]processReport, p.layout.Processes)
	answered := func() bool {
		box.mu.Lock()
		defer box.mu.Unlock()
		missing := 0
		for i := range reports {
			reports[i] = box.answers[i].Report
			if reports[i].Process.Stale = box.answers[i].Question < question; reports[i].Process.Stale {
				missing++
			}
		}
		return missing == 1 // this process
	}
	for process := range reports {
		if process != p.layout.Process && p.sim == nil {
			p.tell(process, statsQuestionTag, encode(question))
		}
	}
	return func() []processReport {
		if !answered() && p.sim == nil {
			ctx, cancel := context.WithTimeout(p.ctx, reportPatience)
			defer cancel()
			box.arrived.Wait(ctx.Done(), answered)
		}
		return reports
	}
}
